# The Pod's own ServiceAccount may do everything. With this token the sidecar has
# only unwind's roles, and its own name in the audit log.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: unwind-token
  namespace: argocd
  annotations:
    kubernetes.io/service-account.name: unwind
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/part-of: unwind
