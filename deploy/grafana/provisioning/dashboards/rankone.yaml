apiVersion: 1
providers:
  - name: rankone
    type: file
    options:
      path: /etc/grafana/dashboards
