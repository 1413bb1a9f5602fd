package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"unwind/engine/model"
	"unwind/test/sim"
)

func TestKeeps(t *testing.T) {
	tenant := shop.Spec(func(s *sim.AppSpec) { s.Project, s.Namespace = sim.TenantProject, sim.TenantNamespace })
	kept := cfg.Annotated("helm.sh/resource-policy", "keep")
	fleet := sim.Set("fleet").Spec(func(s *sim.AppSpec) { s.Preserve = true })
	release := func(m sim.Manifest) action {
		return func(w *sim.World) {
			e := w.Unwind.Inventory.Entries[m.Ref()].Edit()
			e.Released = &model.Release{Act: model.Act{By: "tester", At: w.Now}, Restored: true}
			w.Unwind.Commit(&model.Changes{Entries: map[model.Ref]*model.Entry{e.Ref: e}})
		}
	}
	check(t, map[string]scenario{
		"nothing keeps it":   {before: inShop(cfg), commit: dropAll, want: verdicts{"ConfigMap cfg": deleted}},
		"declared keep mark": {before: inShop(kept), commit: dropAll, then: live(cfg), want: verdicts{"ConfigMap cfg": protected}, says: "resource-policy"},
		"live keep mark":     {before: inShop(cfg), commit: dropAll, then: live(kept), want: verdicts{"ConfigMap cfg": protected}},
		"system Namespace": {
			before: inShop(sim.Of(model.KindNamespace, "default")), commit: dropAll, want: verdicts{"Namespace default": protected},
		},
		"released": {before: inShop(cfg), commit: dropAll, then: release(cfg), want: verdicts{"ConfigMap cfg": protected}, says: "tester"},
		"released, whatever else keeps it": {
			before: inShop(kept), commit: dropAll, then: release(kept), want: verdicts{"ConfigMap cfg": protected}, says: "tester",
		},
		"released Application": {
			before: onlyIn(shop, cfg), commit: dropApp, then: all(release(shop), remove(shop)), want: verdicts{"ConfigMap cfg": protected},
		},
		"protected Application": {
			before: onlyIn(shop.Options("Prune=false"), cfg), commit: dropApp,
			want: verdicts{"Application shop": protected, "ConfigMap cfg": protected},
		},
		"an Application with a protected dependent": {
			before: onlyIn(shop, cfg), setup: owns(shop, kept.In(sim.ArgoNamespace)), commit: dropApp,
			want: verdicts{"Application shop": protected, "ConfigMap cfg": protected},
		},
		"protected Application that is gone": {
			before: onlyIn(shop.Options("Prune=false"), cfg), commit: dropApp, then: remove(shop), want: verdicts{"ConfigMap cfg": protected},
		},
		"protection from above outlasts an outage": {
			before: onlyIn(shop.Options("Prune=false"), cfg), commit: dropApp, then: all(commit(dirs{"root": {sim.Broken}}), approve),
			want: verdicts{"Application shop": protected, "ConfigMap cfg": protected},
		},
		"Delete=false outlasts an outage": {
			before: onlyIn(shop, cfg.Options("Delete=false")), commit: dropApp, then: all(run, commit(dirs{"root": {sim.Broken}})),
			want: verdicts{"ConfigMap cfg": protected},
		},
		"protection outlasts the reuse of its app's name": {
			before: onlyIn(shop.SyncOptions("Delete=false"), cfg), commit: dropApp, then: all(run, commit(inShop())),
			want: verdicts{"ConfigMap cfg": protected},
		},
		"protection outlasts a plugin app that has its app's name for a while": {
			before: onlyIn(shop.SyncOptions("Delete=false"), cfg), commit: dropApp,
			then: all(run, commit(withApp(shop.Spec(func(s *sim.AppSpec) { s.Plugin = true }))), commit(dropApp)),
			want: verdicts{"ConfigMap cfg": protected, "ConfigMap stays": deleted, "Application shop": deleted},
		},
		"protection outlasts a tenant's app that has its app's name, and declares it for a while": {
			before: onlyIn(shop.SyncOptions("Delete=false"), crd), commit: dropApp,
			then: all(run, commit(withApp(tenant, crd)), commit(withApp(tenant))),
			want: verdicts{"CustomResourceDefinition widgets.example.com": protected},
		},
		"protection outlasts the return of an app that shared it": {
			before: dirs{"root": {anchor, shop, infra.Options("Prune=false")}, "shop": {crd}, "infra": {crd}}, commit: dropApp,
			then: all(run, commit(dirs{"root": {anchor, infra.Options("Prune=false")}, "infra": {stays}})),
			want: verdicts{"CustomResourceDefinition widgets.example.com": protected},
		},
		"protection outlasts its proof, and the return of a generated app": {
			before: dirs{"root": {sim.Set("fleet")}, "fleet-1": {cfg.Options("Delete=false")}}, commit: dirs{"fleet-1": nil},
			then: all(func(w *sim.World) { w.Git.Commit(dirs{"fleet-1": {stays}}) }, poll, (*sim.World).Catchup, approve),
			want: verdicts{"ConfigMap cfg": protected},
		},
		"an unreadable app last declared it, though someone else's Application has that app's name": {
			before: inShop(cfg), setup: create(infra.Spec(func(s *sim.AppSpec) { s.Manual = true })), lagging: true,
			commit: dirs{"shop": {stays, infra}, "infra": {cfg}},
			then:   all(func(w *sim.World) { w.Git.Commit(dirs{"infra": {sim.Broken}}) }, poll),
			want:   verdicts{"ConfigMap cfg": claimed}, says: "app infra last declared it",
		},
		"protection outlasts a plugin app that has the name of its app's parent": {
			before: dirs{"root": {anchor, shop}, "shop": {infra.Options("Prune=false")}, "infra": {cfg}}, commit: dropApp,
			then: all(run, func(w *sim.World) {
				w.Git.Commit(dirs{"root": {anchor, shop.Spec(func(s *sim.AppSpec) { s.Plugin = true })}, "shop": {stays}, "infra": {anchor}})
			}, poll, (*sim.World).Catchup),
			want: verdicts{"Application infra": claimed, "ConfigMap cfg": protected},
		},
		"a live Delete=false that is seen after its app's name was reused": {
			before: onlyIn(shop, cfg), commit: dropApp, then: all(commit(inShop()), live(cfg.Options("Delete=false"))),
			want: verdicts{"ConfigMap cfg": protected},
		},
		"a live Delete=false, when one app drops the object and a second that shared it is removed": {
			before: dirs{"root": {anchor, infra.Spec(func(s *sim.AppSpec) { s.Manual = true }), shop}, "shop": {stays, cfg}, "infra": {cfg}},
			commit: dirs{"root": {anchor, shop}, "shop": {stays}}, then: live(cfg.Options("Delete=false")),
			want: verdicts{"Application infra": deleted, "ConfigMap cfg": protected},
		},
		"protection that a second app adds while the owner is unreadable": {
			before: dirs{"root": {anchor, shop, infra.To("web")}, "shop": {stays, cfg}, "infra": {api}},
			commit: dirs{"shop": {sim.Broken}},
			then: func(w *sim.World) {
				for _, change := range []dirs{{"infra": {api, cfg.Options("Prune=false")}}, {"infra": {api}, "shop": {stays}}} {
					w.Git.Commit(change)
					w.Unwind.Poll()
				}
			},
			want: verdicts{"ConfigMap cfg": protected},
		},
		"claimed Application": {
			before: onlyIn(shop, cfg), commit: dropApp, then: edit(shop, func(o *sim.Object) { o.Release = "other" }),
			want: verdicts{"Application shop": claimed, "ConfigMap cfg": claimed},
		},
		"preserveResourcesOnDeletion": {
			before: dirs{"root": {anchor, fleet}, "fleet-1": {cfg}}, commit: dropApp,
			want: verdicts{"ApplicationSet fleet": deleted, "Application fleet-1": deleted, "ConfigMap cfg": protected},
		},
		"protection outlasts a handover that was never applied": {
			before: dirs{"root": {shop.SyncOptions("Prune=false"), infra}, "shop": {stays, cfg}, "infra": {api}},
			commit: dirs{"shop": {stays}, "infra": {api, cfg}}, lagging: true, then: commit(dirs{"infra": {api}}),
			want: verdicts{"ConfigMap cfg": protected}, says: "never applied",
		},
		"shared with an app that protects it": {
			before: dirs{"root": {infra.SyncOptions("Prune=false"), shop}, "shop": {stays, cfg}, "infra": {api, cfg}},
			commit: dirs{"shop": {stays}, "infra": {api}}, want: verdicts{"ConfigMap cfg": protected}, says: "app infra",
		},
		"shared with an app whose manifest protects it": {
			before: dirs{"root": {infra, shop}, "shop": {stays, cfg}, "infra": {api, kept}},
			setup:  commit(dirs{"infra": {sim.Broken}}), commit: dirs{"shop": {stays}, "infra": {api}}, then: live(cfg),
			want: verdicts{"ConfigMap cfg": protected},
		},
		"shared with an app whose Application is protected": {
			before: dirs{"root": {anchor, infra.Options("Prune=false"), shop}, "shop": {cfg}, "infra": {cfg}}, commit: dropApp,
			want: verdicts{"Application infra": protected, "Application shop": deleted, "ConfigMap cfg": protected},
		},
		"Delete=false, and shared with an app that is removed": {
			before: dirs{"root": {infra, shop}, "shop": {stays, cfg}, "infra": {cfg.Options("Delete=false")}},
			commit: dirs{"root": {shop}, "shop": {stays}}, then: all(remove(infra), live(cfg), edit(cfg, func(o *sim.Object) { o.Tracking = "" })),
			want: verdicts{"ConfigMap cfg": protected},
		},
		"replaced": {
			before: inShop(cfg), commit: dropAll, then: all(remove(cfg), create(cfg)), want: verdicts{"ConfigMap cfg": "keep replaced"},
		},
		"adopted by Helm": {
			before: inShop(cfg), commit: dropAll, then: edit(cfg, func(o *sim.Object) { o.Release = "other" }),
			want: verdicts{"ConfigMap cfg": claimed}, says: "Helm release other",
		},
		"Helm's mark from while it was declared": {
			before: inShop(cfg), setup: edit(cfg, func(o *sim.Object) { o.Release = "old" }), commit: dropAll, want: verdicts{"ConfigMap cfg": deleted},
		},
		"adopted by another app": {
			before: inShop(cfg), commit: dropAll, then: edit(cfg, func(o *sim.Object) { o.Tracking = "other:/ConfigMap:web/cfg" }),
			want: verdicts{"ConfigMap cfg": claimed}, says: "app other",
		},
		"adopted by another Argo CD": {
			before: inShop(cfg), commit: dropAll, then: live(cfg.Annotated("argocd.argoproj.io/installation-id", "east")),
			want: verdicts{"ConfigMap cfg": claimed}, says: "another Argo CD",
		},
		"declared by an app that may not deploy it": {
			before: dirs{"root": {shop, infra.Spec(func(s *sim.AppSpec) { s.Project = sim.TenantProject })}, "shop": {stays, cfg}, "infra": {cfg}},
			commit: dropAll, want: verdicts{"ConfigMap cfg": claimed},
		},
		"its controller stays": {before: inShop(cfg), setup: owns(stays, cfg), commit: dropAll, want: verdicts{"ConfigMap cfg": claimed}},
		"its controller cannot be read": {
			before: inShop(cfg), setup: all(create(stranger), owns(stranger, cfg)), commit: dropAll, then: unlistable(model.KindSecret),
			want: verdicts{"ConfigMap cfg": claimed},
		},
		"a protected dependent": {
			before: inShop(api), setup: owns(api, stranger.Options("Prune=false")), commit: dropAll, want: verdicts{"Deployment api": protected},
		},
		"a dependent with a keep mark": {
			before: inShop(api), setup: owns(api, kept), commit: dropAll, want: verdicts{"Deployment api": protected},
		},
		"a declared dependent": {before: inShop(api), setup: owns(api, stays), commit: dropAll, want: verdicts{"Deployment api": claimed}},
		"a removed but protected dependent": {
			before: inShop(api, kept), setup: owns(api, kept), commit: dropAll, want: verdicts{"Deployment api": protected, "ConfigMap cfg": protected},
		},
		"a dependent that an unreadable app declared": {
			before: dirs{"root": {shop, infra}, "shop": {stays, api}, "infra": {cfg}},
			setup:  all(owns(api, cfg), commit(dirs{"infra": {sim.Broken}})), commit: dropAll, want: verdicts{"Deployment api": claimed},
		},
		"a dependent that only an upgrade hid": {
			before: inShop(api, onlyOnV1(cfg)), setup: all(owns(api, cfg), upgrade), commit: inShop(onlyOnV1(cfg)),
			want: verdicts{"Deployment api": claimed, "ConfigMap cfg": "hold orphan"},
		},
		"a protected dependent that another owner keeps": {
			before: inShop(api), setup: all(owns(api, kept), owns(stays, kept)), commit: dropAll, want: verdicts{"Deployment api": deleted},
		},
	})
}

// Every value of Prune= and Delete=, on the object and on its app, declared and
// live, for an object that is dropped and for one whose app is removed.
func TestPruneAndDeleteMatrix(t *testing.T) {
	values := []string{"", "true", "confirm", "false"}
	options := func(prune, del int) (list []string) {
		for i, key := range []string{"Prune=", "Delete="} {
			if value := values[[]int{prune, del}[i]]; value != "" {
				list = append(list, key+value)
			}
		}
		return list
	}
	governing := func(own, app int) int {
		if own != 0 {
			return own
		}
		return app
	}
	for i := range 4 * 4 * 4 * 4 {
		ownPrune, ownDelete, appPrune, appDelete := i%4, i/4%4, i/16%4, i/64
		object, app := cfg.Options(strings.Join(options(ownPrune, ownDelete), ",")), shop.SyncOptions(options(appPrune, appDelete)...)
		for _, appRemoved := range []bool{false, true} {
			safest, removal := governing(ownPrune, appPrune), dropAll
			if appRemoved {
				safest, removal = max(safest, governing(ownDelete, appDelete)), dropApp
			}
			want := []string{deleted, deleted, "hold confirm", protected}[safest]
			for where, s := range map[string]scenario{
				"both":     {before: onlyIn(app, object)},
				"declared": {before: onlyIn(app, object), setup: all(live(cfg), live(shop))},
				"live":     {before: onlyIn(shop, cfg), setup: all(live(object), live(app))},
			} {
				s.commit, s.lagging = removal, true
				s.then = func(w *sim.World) {
					if !appRemoved {
						w.Argo.Sync(w.Cluster.Get(shop.Ref()))
					}
					w.Argo.Refresh(w.Cluster.Get(sim.RootApp().Ref()))
				}
				if got := verdictsOf(s.play(false).Unwind.Plan())["ConfigMap cfg"]; got != want {
					t.Errorf("%s: got %q, want %q", fmt.Sprint("object ", object.Annotations, ", app ", app.App.SyncOptions,
						", set in ", where, ", app removed: ", appRemoved), got, want)
				}
			}
		}
	}
}

func TestAnApplicationBoundElsewhereIsLeftToItsOwnUnwind(t *testing.T) {
	w := scenario{before: onlyIn(shop, cfg), commit: dropApp}.play(false)
	record := *w.Unwind.Inventory.Apps[model.ChildID(shop.Ref())]
	record.Elsewhere = true
	w.Unwind.Commit(&model.Changes{Apps: map[model.AppID]*model.AppRecord{record.ID: &record}})
	if p := w.Unwind.Plan(); verdictsOf(p)["Application shop"] != claimed {
		t.Errorf("the plan is:\n%s", details(p))
	}
}
