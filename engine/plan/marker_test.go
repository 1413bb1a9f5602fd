package plan_test

import (
	"testing"

	"unwind/test/sim"
)

func TestTheApplicationWhoseMarkAMovedObjectStillHasMustAgree(t *testing.T) {
	byHand := func(app sim.Manifest) sim.Manifest { return app.Spec(func(s *sim.AppSpec) { s.Manual = true }) }
	// infra is synced by hand only after it has dropped the object again, so it never applies it.
	dropsIt := all(commit(dirs{"infra": {anchor}}), syncApp(infra))
	stayingApps := dirs{"root": {anchor, byHand(shop), byHand(infra)}, "shop": {stays, cfg}, "infra": {anchor}}
	moveIt := dirs{"shop": {stays}, "infra": {anchor, cfg}}
	changeShop := func(to sim.Manifest) action { return commit(dirs{"root": {anchor, to, byHand(infra)}}) }
	check(t, map[string]scenario{
		"it is synced by hand": {
			before: stayingApps, setup: all(syncApp(shop), syncApp(infra)), commit: moveIt, then: dropsIt,
			want: verdicts{"ConfigMap cfg": "wait argocd-behind"}, says: "Application argocd/shop is synced by hand", endedBy: syncApp(shop),
		},
		"it is being removed, and its window is closed": {
			before: dirs{"root": {anchor, shop, byHand(infra)}, "shop": {cfg}, "infra": {anchor}},
			setup: func(w *sim.World) {
				w.Argo.SetWindows(sim.DefaultProject, sim.Window{Deny: true, From: 11, Hours: 3, App: "shop"})
			},
			commit: dirs{"root": {anchor, byHand(infra)}, "infra": {anchor, cfg}}, then: dropsIt,
			want: verdicts{"Application shop": "wait sync-window", "ConfigMap cfg": "wait sync-window"}, endedBy: all(approve, poll, run, approve),
		},
		"it stays, and its project has come to forbid the object": {
			before: stayingApps, setup: all(syncApp(shop), syncApp(infra)), commit: moveIt,
			then: all(changeShop(byHand(shop).Spec(func(s *sim.AppSpec) { s.Project = sim.TenantProject })), dropsIt, syncApp(shop)),
			want: verdicts{"ConfigMap cfg": "hold project"}, says: "project tenant no longer lets app shop", endedBy: approve,
		},
		"it stays, and has come to forbid pruning": {
			before: stayingApps, setup: all(syncApp(shop), syncApp(infra)), commit: moveIt,
			then: all(changeShop(byHand(shop).SyncOptions("Prune=false")), dropsIt, syncApp(shop)),
			want: verdicts{"ConfigMap cfg": protected}, says: "Prune=false in the syncOptions of app shop",
		},
		"it is removed later, and its cascade would have spared the object": {
			before: dirs{"root": {anchor, byHand(shop), byHand(infra)}, "shop": {stays, cfg.Options("Delete=false")}, "infra": {anchor}},
			setup:  all(syncApp(shop), syncApp(infra)), commit: dirs{"shop": {stays}, "infra": {anchor, cfg.Options("Delete=false")}},
			then: all(dropsIt, commit(dirs{"root": {anchor, byHand(infra)}}), run),
			want: verdicts{"ConfigMap cfg": "hold confirm"}, says: "app shop, whose tracking it still has, is gone", endedBy: approve,
		},
		"it is removed later, and the object had moved to a source": {
			before: dirs{"root": {anchor, byHand(shop)}, "shop": {stays, cfg}},
			setup:  all(syncApp(shop), live(byHand(sim.RootApp()))), commit: dirs{"root": {anchor, byHand(shop), cfg.In("web")}, "shop": {stays}},
			then: all(commit(dirs{"root": {anchor}}), syncApp(sim.RootApp()), poll, run),
			want: verdicts{"ConfigMap cfg": "hold confirm"}, says: "app shop, whose tracking it still has, is gone", endedBy: approve,
		},
		"it syncs the source, and its window is closed": {
			before: dirs{"root": {anchor, cfg.In("web"), byHand(infra)}, "infra": {anchor}},
			setup: func(w *sim.World) {
				w.Argo.SetWindows(sim.DefaultProject, sim.Window{Deny: true, From: 11, Hours: 3, App: "root"})
			},
			commit: dirs{"root": {anchor, byHand(infra)}, "infra": {anchor, cfg}}, then: dropsIt,
			want: verdicts{"ConfigMap cfg": "wait sync-window"}, says: "Application argocd/root", endedBy: approve,
		},
	})
}
