package facts

import (
	"testing"

	"unwind/engine/model"
)

func TestRestorable(t *testing.T) {
	liveOwner := func(o model.Owner) (model.UID, bool) {
		return "new", o == model.Owner{GroupKind: model.KindDeployment, Name: "back", UID: "old", Controller: true}
	}
	const back = "apiVersion: apps/v1, kind: Deployment, name: back, controller: true"
	for _, c := range []struct{ apiVersion, kind, copy, want string }{
		{"example.com/v1", "Widget",
			`metadata: {name: a, uid: u, resourceVersion: "1", generation: 2, creationTimestamp: t, deletionTimestamp: t,
  deletionGracePeriodSeconds: 0, managedFields: [{}], labels: {k: v}, finalizers: [orphan, example.com/f, foregroundDeletion],
  ownerReferences: [{apiVersion: v1, kind: Pod, name: gone, uid: g}, {uid: old, ` + back + `}]},
spec: {big: 9007199254740993, nodeName: kept}, status: {}`,
			`metadata: {name: a, labels: {k: v}, finalizers: [example.com/f], ownerReferences: [{uid: new, ` + back + `}]},
spec: {big: 9007199254740993, nodeName: kept}`},
		{"argoproj.io/v1alpha1", "Application",
			"metadata: {name: a, finalizers: [resources-finalizer.argocd.argoproj.io/background]}, operation: {}", "metadata: {name: a}"},
		{"v1", "Service",
			"metadata: {name: a}, spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], healthCheckNodePort: 1}", "metadata: {name: a}, spec: {}"},
		{"v1", "Service", "metadata: {name: a}, spec: {clusterIP: None}", "metadata: {name: a}, spec: {clusterIP: None}"},
		{"batch/v1", "Job",
			"metadata: {name: a, labels: {controller-uid: u}}, spec: {selector: {}, template: {metadata: {labels: {k: v, batch.kubernetes.io/controller-uid: u}}}}",
			"metadata: {name: a, labels: {}}, spec: {template: {metadata: {labels: {k: v}}}}"},
		{"batch/v1", "Job", "metadata: {name: a}, spec: {manualSelector: true, selector: {}}", "metadata: {name: a}, spec: {manualSelector: true, selector: {}}"},
		{"v1", "PersistentVolumeClaim",
			"metadata: {name: a, annotations: {pv.kubernetes.io/bind-completed: 'yes', pv.kubernetes.io/bound-by-controller: 'yes'}}, spec: {volumeName: v}",
			"metadata: {name: a, annotations: {}}, spec: {}"},
		{"v1", "PersistentVolumeClaim",
			"metadata: {name: a, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {volumeName: chosen}",
			"metadata: {name: a, annotations: {}}, spec: {volumeName: chosen}"},
		{"v1", "PersistentVolume",
			"metadata: {name: a}, spec: {claimRef: {name: c, uid: u, resourceVersion: '1'}}", "metadata: {name: a}, spec: {claimRef: {name: c}}"},
		{"v1", "Pod", "metadata: {name: a}, spec: {nodeName: node, priority: 0, ephemeralContainers: [{}]}", "metadata: {name: a}, spec: {}"},
		{"v1", "Pod", "metadata: {name: a, finalizers: 7, ownerReferences: [7]}, spec: 7", "metadata: {name: a}, spec: 7"},
		{"v1", "Secret",
			"metadata: {name: a, annotations: {kubernetes.io/service-account.uid: u}}, type: kubernetes.io/service-account-token, data: {token: t}",
			"metadata: {name: a, annotations: {}}, type: kubernetes.io/service-account-token, data: {}"},
		{"v1", "Secret", "metadata: {name: a}, data: {token: t}", "metadata: {name: a}, data: {token: t}"},
	} {
		whole := func(rest string) []byte {
			return fromYAML(t, "{apiVersion: "+c.apiVersion+", kind: "+c.kind+", "+rest+"}")
		}
		got, err := Restorable(whole(c.copy), liveOwner)
		same(t, "error", err, nil)
		same(t, c.kind, string(got), string(whole(c.want)))
	}
	for _, bad := range []string{"", "null", "[]", `{"kind":"Pod"}`} {
		if _, err := Restorable([]byte(bad), liveOwner); err == nil {
			t.Errorf("%q: no error", bad)
		}
	}
}
