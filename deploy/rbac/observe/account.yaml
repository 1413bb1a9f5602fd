apiVersion: v1
kind: ServiceAccount
metadata:
  name: unwind
  namespace: argocd
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/part-of: unwind
