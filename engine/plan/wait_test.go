package plan_test

import (
	"testing"
	"time"

	"unwind/engine/model"
	"unwind/engine/plan"
	"unwind/test/sim"
)

func TestWaits(t *testing.T) {
	withGrace := func(w *sim.World) { w.Unwind.Rules.Safety.Grace = sim.Grace }
	pass := func(d time.Duration) action { return func(w *sim.World) { w.Wait(d) } }
	outage := func(w *sim.World) { w.Git.Down = true; w.Unwind.Poll() }
	sync := syncApp(shop)
	refresh := func(w *sim.World) {
		w.Argo.Refresh(w.Cluster.Get(shop.Ref()))
		w.Argo.Refresh(w.Cluster.Get(sim.RootApp().Ref()))
	}
	catchup := (*sim.World).Catchup
	waits := func(reason string) verdicts { return verdicts{"ConfigMap cfg": "wait " + reason} }
	twoApps := func(other sim.Manifest) dirs {
		return dirs{"root": {shop, other}, "shop": {stays, cfg}, "infra": {api}}
	}
	user := sim.Deployment("user", "cfg")
	check(t, map[string]scenario{
		"grace":           {before: inShop(cfg), setup: withGrace, commit: dropAll, then: pass(sim.Grace - time.Minute), want: waits("grace"), endedBy: pass(time.Minute)},
		"grace, approved": {before: inShop(cfg), setup: withGrace, commit: dropAll, want: waits("grace"), endedBy: approve},
		"an outage is no grace": {
			before: inShop(cfg), setup: withGrace, commit: dropAll, then: all(outage, pass(time.Hour), heal, poll), want: waits("grace"),
		},
		"paused": {
			before: inShop(cfg), commit: dropAll, then: func(w *sim.World) { w.Unwind.Commit(&model.Changes{Pause: &model.Act{By: "tester"}}) },
			want: waits("paused"), endedBy: func(w *sim.World) { w.Unwind.Commit(&model.Changes{Resume: true}) },
		},

		"Git is down": {before: inShop(cfg), commit: dropAll, then: outage, want: waits("unreadable"), says: "503", endedBy: heal},
		"the parent of a removed app breaks": {
			before: onlyIn(shop.To("db"), cfg), commit: dropApp, then: all(remove(shop), commit(dirs{"root": {sim.Broken}})),
			want: waits("unreadable"), endedBy: commit(dropApp),
		},
		"an app that shared it breaks": {
			before: dirs{"root": {infra.To("db"), shop}, "shop": {stays, cfg}, "infra": {api, cfg.In("web")}},
			commit: dirs{"shop": {stays}, "infra": {api}}, then: commit(dirs{"infra": {sim.Broken}}), want: waits("unreadable"),
		},
		"an app that shared it is offline": {
			before: dirs{"root": {anchor, cfg.In("web"), infra.To("db")}, "infra": {api, cfg.In("web")}},
			setup:  edit(cfg, func(o *sim.Object) { o.Tracking = "" }),
			commit: dirs{"root": {anchor, infra.To("db")}, "infra": {api}},
			then:   all(unlistable(model.KindApplication), poll), want: waits("unreadable"), endedBy: heal,
		},
		"an app broke in the same change": {
			before: twoApps(infra.To("db")), commit: dirs{"shop": {stays}, "infra": {sim.Broken}},
			want: waits("unreadable"), says: "infra/all.yaml:1", endedBy: commit(dirs{"infra": {api}}),
		},
		"a broken app deploys to its namespace": {
			before: twoApps(infra), setup: commit(dirs{"infra": {sim.Broken}}), commit: dropAll, want: waits("unreadable"), endedBy: approve,
		},
		"a broken app deploys elsewhere": {
			before: twoApps(infra.To("db")), setup: commit(dirs{"infra": {sim.Broken}}), commit: dropAll, want: verdicts{"ConfigMap cfg": deleted},
		},
		"it cannot be read": {before: inShop(cfg), commit: dropAll, then: unlistable(model.KindConfigMap), want: waits("unreachable"), endedBy: heal},

		"Argo CD still wants it": {before: inShop(cfg), commit: dropAll, lagging: true, want: waits("argocd-behind"), endedBy: refresh},
		"synced by hand": {
			before: withApp(shop.Spec(func(s *sim.AppSpec) { s.Manual = true }), cfg), setup: sync, commit: dropAll,
			want: waits("argocd-behind"), says: "by hand", endedBy: sync,
		},
		"Applications cannot be listed": {
			before: inShop(cfg), commit: dropAll, then: unlistable(model.KindApplication), want: waits("argocd-behind"), says: "cannot tell", endedBy: heal,
		},

		"its replacement is not live": {
			before: inShop(cfg), commit: dirs{"shop": {stays, sim.ConfigMap("cfg-v2")}}, lagging: true, then: refresh,
			want: waits("replacement"), says: "cfg-v2", endedBy: catchup,
		},
		"a new app in its namespace is not live": {
			before: inShop(cfg), commit: dirs{"root": {anchor, shop, infra}, "shop": {stays}, "infra": {api}}, lagging: true, then: refresh,
			want: waits("replacement"), endedBy: catchup,
		},
		"a new app elsewhere is not live": {
			before: inShop(cfg), commit: dirs{"root": {anchor, shop, infra.To("db")}, "shop": {stays}, "infra": {api}}, lagging: true, then: refresh,
			want: verdicts{"ConfigMap cfg": deleted},
		},

		"a staying workload uses it": {
			before: inShop(cfg, user), commit: dirs{"shop": {stays, user}}, want: waits("in-use"), endedBy: commit(dirs{"shop": {stays, sim.Deployment("user")}}),
		},
		"an old Pod uses it": {
			before: inShop(cfg), setup: create(sim.Manifest{GroupKind: model.KindPod, Name: "old", Uses: []string{"cfg"}}), commit: dropAll,
			want: waits("in-use"), says: "Pod old", endedBy: approve,
		},
		"a finished Pod uses it": {
			before: inShop(cfg), commit: dropAll, want: verdicts{"ConfigMap cfg": deleted},
			setup: create(sim.Of(model.KindPod, "old").With(`"spec":{"volumes":[{"configMap":{"name":"cfg"}}]},"status":{"phase":"Succeeded"}`)),
		},
		"a new user after the approval": {
			before: inShop(cfg), setup: create(user), commit: dropAll, then: all(approve, create(sim.Deployment("another", "cfg"))), want: waits("in-use"),
		},
		"workloads cannot be listed": {
			before: inShop(cfg), setup: create(api), commit: dropAll, then: unlistable(model.KindDeployment), want: waits("in-use"), endedBy: heal,
		},
		"a dependent's wait holds its owner": {
			before: inShop(cfg, api), setup: all(owns(api, cfg), create(user)), commit: dropAll,
			want: verdicts{"ConfigMap cfg": "wait in-use", "Deployment api": "wait in-use"}, endedBy: remove(user),
		},
	})
}

func TestAFailedApplyBlocksItsAppsRemovals(t *testing.T) {
	in := scenario{before: inShop(cfg), commit: dropAll}.play(false).Unwind.Input()
	in.Blocked = map[model.AppID]string{model.ChildID(shop.Ref()): "invalid"}
	if got := verdictsOf(plan.Make(in))["ConfigMap cfg"]; got != "wait replacement" {
		t.Errorf("got %q", got)
	}
}

func TestAStaleScanJustifiesNoDelete(t *testing.T) {
	in := scenario{before: inShop(cfg), commit: dropAll}.play(false).Unwind.Input()
	if p := plan.Make(in); len(p.Steps) != 1 || len(p.Rescans) != 0 {
		t.Fatalf("with a fresh scan: steps %v, rescans %v", p.Steps, p.Rescans)
	}
	in.ScansAfter = in.Now.Add(time.Second)
	if p := plan.Make(in); len(p.Steps) != 0 || len(p.Rescans) != 1 {
		t.Errorf("with a stale scan: steps %v, rescans %v", p.Steps, p.Rescans)
	}
}

func TestAReadThatDidNotCountAsksForNoOther(t *testing.T) {
	w := scenario{before: inShop(cfg), commit: dropAll}.play(false)
	w.Unwind.Rules.Safety.Grace = time.Hour
	for name, safety := range w.Unwind.Rules.SourceSafety {
		safety.Grace = time.Hour
		w.Unwind.Rules.SourceSafety[name] = safety
	}
	in := w.Unwind.Input()
	ends := plan.Make(in).GraceEnds
	if !ends.After(in.Now) {
		t.Fatalf("grace ends at %s, and it is %s", ends, in.Now)
	}
	// As when the cluster is down: Git was read after that, and no grace was counted.
	later := *in.Tree
	later.ReadAt = ends.Add(time.Second)
	in.Tree, in.Now = &later, later.ReadAt
	if again := plan.Make(in).GraceEnds; !again.IsZero() {
		t.Errorf("the plan asks for a read at %s, which has passed", again)
	}
}
