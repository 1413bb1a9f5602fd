# Deleting Argo CD's namespace or one of these CRDs deletes every Application,
# and each one with the cascade finalizer then deletes its objects, in every cluster.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: unwind-protect-argocd
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/part-of: unwind
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - operations: [DELETE]
        apiGroups: [apiextensions.k8s.io]
        apiVersions: ["*"]
        resources: [customresourcedefinitions]
      - operations: [DELETE]
        apiGroups: [""]
        apiVersions: ["*"]
        resources: [namespaces]
  # Not resourceNames: a request that deletes a whole collection has no name.
  matchConditions:
    # List here each namespace that holds Applications.
    - name: holds-applications
      expression: >-
        request.resource.resource == 'namespaces'
        ? oldObject.metadata.name in ['argocd']
        : oldObject.metadata.name in ['applications.argoproj.io', 'applicationsets.argoproj.io']
    - name: not-yet-terminating
      expression: "!has(oldObject.metadata.deletionTimestamp)"
  validations:
    - expression: oldObject.metadata.?annotations[?'unwind.dev/allow-deletion'].orValue('') == 'true'
      reason: Forbidden
      messageExpression: >-
        'deleting ' + oldObject.metadata.name + ' deletes Argo CD Applications, and those with the cascade finalizer delete their workloads. ' +
        'Run "unwind detach" first, then: kubectl annotate ' + request.resource.resource + ' ' + oldObject.metadata.name + ' unwind.dev/allow-deletion=true'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: unwind-protect-argocd
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/part-of: unwind
spec:
  policyName: unwind-protect-argocd
  validationActions: [Deny]
