# unwind in a Pod of its own. The kustomization that uses it supplies the
# ConfigMap unwind-config and the image: see docs/install-sidecar.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../rbac/observe
  - ../state
  - deployment.yaml
