package plan_test

import (
	"testing"

	"unwind/engine/model"
	"unwind/test/sim"
)

func TestPreDeleteHooksMustBeSeenToRun(t *testing.T) {
	const pending, cleanup = "pre-delete-finalizer.argocd.argoproj.io", "pre-delete-finalizer.argocd.argoproj.io/cleanup"
	hooked, backup := shop.Finalized(pending, cleanup), sim.ConfigMap("backup").Annotated("argocd.argoproj.io/hook", "PreDelete")
	before := onlyIn(hooked, cfg, backup)
	finalizers := func(names ...string) action {
		return all(edit(shop, func(o *sim.Object) { o.Finalizers = names }), func(w *sim.World) { w.Cluster.Reconcile() })
	}
	watchSawThemFinish := func(w *sim.World) {
		applications := w.Unwind.Input().Live.Table(model.Need{Cluster: sim.ClusterID, Depth: model.Full, Kind: model.KindApplication})
		applications.RanPreDeleteHooks = map[model.Ref]bool{shop.Ref(): true}
	}
	check(t, map[string]scenario{
		"only the parent has read the commit": {
			before: before, setup: remove(backup), commit: dropApp, lagging: true, then: refreshApp(sim.RootApp()),
			want: verdicts{"Application shop": "wait argocd-behind", "ConfigMap cfg": deleted}, says: "whose files may have left Git with it",
		},
		"the app has read it too": {
			before: before, setup: remove(backup), commit: dropApp, lagging: true, then: all(refreshApp(sim.RootApp()), refreshApp(shop)),
			want: verdicts{"Application shop": deleted, "ConfigMap cfg": deleted},
		},
		"the finalizers come off one after the other": {
			before: before, commit: dropApp, then: all(remove(backup), run, finalizers(cleanup), poll, finalizers()),
			want: verdicts{"ConfigMap cfg": deleted},
		},
		"they do so between two plans": {
			before: before, commit: dropApp, then: all(remove(backup), run, watchSawThemFinish, finalizers()),
			want: verdicts{"ConfigMap cfg": deleted},
		},
		"they come off together": {
			before: before, commit: dropApp, then: all(remove(backup), run, finalizers()),
			want: verdicts{"ConfigMap cfg": "hold confirm"}, says: "without unwind seeing them finish", endedBy: approve,
		},
	})
}
