# All that mode: observe needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unwind-observe
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/part-of: unwind
rules:
  # Git can declare any kind, and a Namespace is empty only if every kind in it is.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  # Named, because get on "*" would also open pods/exec and nodes/proxy.
  - apiGroups: [""]
    resources: [configmaps, namespaces, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, secrets, serviceaccounts, services]
    verbs: [get]
  - apiGroups: [apps, argoproj.io, batch]
    resources: ["*"]
    verbs: [get]
