# The inventory, journal, copies and Git clones. It needs working file locks, so not NFS.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: unwind-state
  namespace: argocd
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/part-of: unwind
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
