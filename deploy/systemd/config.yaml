# Every key is described in /usr/share/doc/unwind/docs/config.md.
mode: observe
stateDir: /var/lib/unwind
socket: /run/unwind/unwind.sock
clusters:
  - name: in-cluster
    kubeconfig: ${CREDENTIALS_DIRECTORY}/kubeconfig
    # What Argo CD's Applications call the cluster that it runs in.
    servers: [https://kubernetes.default.svc]
sources:
#  - name: platform
#    url: https://git.example.com/platform.git
#    revision: main
#    path: apps
