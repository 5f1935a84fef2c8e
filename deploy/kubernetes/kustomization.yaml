apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../haproxy
  - server.yaml
  - proxy.yaml
labels:
  - pairs: {app.kubernetes.io/name: rankone}
    includeSelectors: true
