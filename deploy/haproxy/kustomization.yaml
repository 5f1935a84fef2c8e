# Lets ../kubernetes use the file that Compose uses.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: rankone-proxy
    files: [haproxy.cfg]
