# Optional: refuses a person's deletion of an Application that has the cascade finalizer.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: unwind-protect-applications
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/part-of: unwind
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - operations: [DELETE]
        apiGroups: [argoproj.io]
        apiVersions: ["*"]
        resources: [applications]
  matchConditions:
    # argocd-server acts for the people who use Argo CD's UI and CLI. If unwind
    # runs as a user and not as a ServiceAccount, its name belongs in the list.
    - name: by-a-person
      expression: >-
        request.userInfo.username.startsWith('system:serviceaccount:')
        ? request.userInfo.username.endsWith(':argocd-server')
        : !(request.userInfo.username in ['system:kube-controller-manager', 'system:apiserver', 'unwind'])
    - name: cascades
      expression: oldObject.metadata.?finalizers.orValue([]).exists(f, f.startsWith('resources-finalizer.argocd.argoproj.io'))
    - name: not-yet-terminating
      expression: "!has(oldObject.metadata.deletionTimestamp)"
  validations:
    - expression: oldObject.metadata.?annotations[?'unwind.dev/allow-deletion'].orValue('') == 'true'
      reason: Forbidden
      messageExpression: >-
        'Application ' + oldObject.metadata.name + ' has the cascade finalizer, so deleting it deletes its workloads. Remove it from Git instead, or: ' +
        'kubectl annotate applications.argoproj.io ' + oldObject.metadata.name + ' -n ' + oldObject.metadata.namespace + ' unwind.dev/allow-deletion=true'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: unwind-protect-applications
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/part-of: unwind
spec:
  policyName: unwind-protect-applications
  validationActions: [Deny]
