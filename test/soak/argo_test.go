//go:build soak

package soak

import (
	"maps"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"unwind/test/harness"
)

// argo applies with the marks of the harness's Argo CD, but only what has
// changed, and tells the oracle each UID.
type argo struct {
	t      *testing.T
	world  *harness.World
	oracle *oracle
	// applied has the app that last applied each declared object.
	applied map[string]string
}

// plantForeigners creates objects that Git never declares.
func (a *argo) plantForeigners() {
	w := a.world
	copied := w.Mark(w.App("app-1"), w.ConfigMap("object-2")).Named("copied")
	helm := w.Secret("released").Labelled("app.kubernetes.io/managed-by", "Helm").Annotated("meta.helm.sh/release-name", "other")
	for _, o := range []harness.Object{w.Root(), w.ConfigMap("by-hand"), copied, helm, w.Mark(w.App("stranger"), w.Widget("strangers"))} {
		a.apply(o)
	}
}

func (a *argo) sync(declared map[string]declaration) {
	w := a.world
	maps.DeleteFunc(a.applied, func(name, _ string) bool { return declared[name] == declaration{} })
	synced := map[string]harness.Object{}
	for name, d := range declared {
		if app := d.app.GetName(); a.applied[name] != app {
			a.apply(w.Mark(d.app, d.object))
			a.applied[name], synced[app] = app, d.app
		}
	}
	for _, app := range synced {
		// This fails if a DELETE has just beaten a revert, which tidy puts right.
		patch := `{"status": {"reconciledAt": "` + time.Now().UTC().Format(time.RFC3339) + `"}}`
		_, _ = w.Resource(app).Patch(a.t.Context(), app.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	}
}

func (a *argo) apply(o harness.Object) {
	var err error
	// A restarted API server takes a moment to serve custom kinds.
	for deadline := time.Now().Add(harness.Patience); time.Now().Before(deadline); time.Sleep(time.Second) {
		var live harness.Object
		live.Unstructured, err = a.world.Resource(o).Apply(a.t.Context(), o.GetName(), o.Unstructured, metav1.ApplyOptions{FieldManager: "argocd-controller", Force: true})
		if err == nil {
			a.oracle.applied(live)
			return
		}
	}
	a.t.Fatalf("applying %s: %v", o, err)
}

// live lists every kind that the run creates, by name.
func (a *argo) live() map[string]harness.Object {
	w, found := a.world, map[string]harness.Object{}
	for _, build := range []func(string) harness.Object{w.App, w.ConfigMap, w.Secret, w.Widget, w.Service, w.Deployment} {
		for _, o := range w.List(build("")) {
			found[o.GetName()] = o
		}
	}
	return found
}

// tidy makes the cluster match Git, so that what was rightly left does not pile up.
func (a *argo) tidy(live map[string]harness.Object, declared map[string]declaration) {
	for _, o := range a.oracle.leftovers(live) {
		a.world.Unfinalize(o)
		a.world.Delete(o)
		a.oracle.tidied(o)
	}
	maps.DeleteFunc(a.applied, func(name, _ string) bool { return live[name].Unstructured == nil })
	a.sync(declared)
}
