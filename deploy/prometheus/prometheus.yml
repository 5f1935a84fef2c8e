global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: rankone
    dns_sd_configs: # Compose gives the name an address for each replica
      - {names: [replica], type: A, port: 9464, refresh_interval: 5s}

  - job_name: proxy
    params:
      no-maint: [empty] # leaves out the slots that have no replica
    static_configs:
      - targets: ["proxy:8404"]
