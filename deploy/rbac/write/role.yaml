# Optional: for restore, release, and sources with apply: true. It is as strong
# as cluster-admin, so without such sources bind it only while you need it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unwind-write
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/part-of: unwind
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [create, patch]
  # To create roles and bindings that grant more than unwind has.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [bind, escalate]
