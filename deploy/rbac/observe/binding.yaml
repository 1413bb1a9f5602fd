apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unwind-observe
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/part-of: unwind
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: unwind-observe
subjects:
  - kind: ServiceAccount
    name: unwind
    namespace: argocd
