package plan_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"unwind/engine/model"
	"unwind/engine/plan"
	"unwind/test/sim"
)

func TestArgoCDMustAgree(t *testing.T) {
	const behind, closed = "wait argocd-behind", "wait sync-window"
	catchup := (*sim.World).Catchup
	trouble := func(troubles sim.Troubles) action { return func(w *sim.World) { w.Argo.Troubles = troubles } }
	mended := all(trouble(sim.Troubles{}), catchup)
	deny := func(app string) action {
		return func(w *sim.World) {
			w.Argo.SetWindows(sim.DefaultProject, sim.Window{Deny: true, From: 11, Hours: 3, App: app})
		}
	}
	later := func(w *sim.World) { w.Wait(3 * time.Hour); w.Catchup() }
	editAndDrop := dirs{"shop": {stays.With(`"data":{"new":"value"}`)}}
	editAndRemove := dirs{"root": {anchor.With(`"data":{"new":"value"}`)}}
	byHand := shop.Spec(func(s *sim.AppSpec) { s.Manual = true })
	sharesIn := func(owner, dependent sim.Manifest) action {
		return all(owns(owner, dependent), edit(dependent, func(o *sim.Object) { o.Owners[0].Controller = false }))
	}
	check(t, map[string]scenario{
		"the repo-server is down": {
			before: inShop(cfg), setup: trouble(sim.Troubles{RepoServerDown: true}), commit: dropAll,
			want: verdicts{"ConfigMap cfg": behind}, says: "Failed to load target state", endedBy: mended,
		},
		"a sync fails": {
			before: inShop(cfg), setup: trouble(sim.Troubles{Rejects: "stays"}), commit: editAndDrop,
			want: verdicts{"ConfigMap cfg": behind}, says: "ConfigMap web/stays is still out of sync", endedBy: mended,
		},
		"a sync fails, and then nothing else is out of sync": {
			before: inShop(cfg), setup: trouble(sim.Troubles{Rejects: "stays"}), commit: editAndDrop,
			want: verdicts{"ConfigMap cfg": behind}, endedBy: commit(dropAll),
		},
		"a wait for a replacement is approved, and then a sync fails": {
			before: inShop(cfg), commit: dirs{"root": {anchor, shop, infra}, "shop": {stays}, "infra": {api}}, lagging: true,
			then: all(refreshApp(shop), approve, trouble(sim.Troubles{Rejects: "stays"}), func(w *sim.World) { w.Git.Commit(editAndDrop) }, syncApp(shop), poll),
			want: verdicts{"ConfigMap cfg": behind}, says: "is still out of sync", endedBy: approve,
		},
		"a sync is running": {
			before: inShop(cfg), setup: trouble(sim.Troubles{Slow: "shop"}), commit: editAndDrop,
			want: verdicts{"ConfigMap cfg": behind}, says: "is being synced", endedBy: mended,
		},
		"the removed app is being synced": {
			before: onlyIn(shop, stays), setup: all(trouble(sim.Troubles{Slow: "shop"}), commit(editAndDrop)), commit: dropApp,
			want: verdicts{"Application shop": behind, "ConfigMap stays": behind}, says: "deletes an app only after that", endedBy: approve,
		},
		"the removed app is pruned in the middle of a sync": {
			before: onlyIn(shop, stays), setup: all(trouble(sim.Troubles{Slow: "shop"}), commit(editAndDrop)), commit: dropApp, then: all(remove(shop), catchup),
			want: verdicts{"ConfigMap stays": "hold confirm"}, says: "deleted while it was being synced", endedBy: approve,
		},
		"the removed app is pruned while reconciling is switched off for it": {
			before: onlyIn(shop, cfg), setup: live(shop.Annotated(sim.SkipReconcile, "true")), commit: dropApp, then: all(remove(shop), catchup),
			want: verdicts{"ConfigMap cfg": "hold confirm"}, says: "deleted while it had the annotation", endedBy: approve,
		},
		"reconciling is switched off for the removed app": {
			before: onlyIn(shop, cfg), setup: live(shop.Annotated(sim.SkipReconcile, "true")), commit: dropApp,
			want: verdicts{"Application shop": behind, "ConfigMap cfg": behind}, says: "skip-reconcile", endedBy: approve,
		},
		"the app is emptied while an earlier drop waits": {
			before: inShop(cfg), setup: deny("shop"), commit: dropAll, then: all(commit(dirs{"shop": {}}), later),
			want: verdicts{"ConfigMap cfg": "hold empty", "ConfigMap stays": "hold empty"}, says: "would prune nothing of it", endedBy: approve,
		},
		"a later sync fails": {
			before: inShop(cfg), commit: editAndDrop, then: all(trouble(sim.Troubles{Rejects: "stays"}), commit(dropAll)),
			want: verdicts{"ConfigMap cfg": deleted},
		},
		"the drop is reverted, synced and made again between two reads": {
			before: withApp(byHand, cfg), setup: syncApp(shop), commit: dropAll,
			then: all(unseen(withApp(byHand, cfg)), syncApp(shop), commit(dropAll)),
			want: verdicts{"ConfigMap cfg": behind}, says: "by hand", endedBy: syncApp(shop),
		},
		"the app comes back and is synced, and then a sync fails to drop the object": {
			before: inShop(cfg), commit: dropApp,
			then: all(unseen(inShop(cfg.With(`"data":{"new":"value"}`))), trouble(sim.Troubles{Rejects: "stays"}), commit(editAndDrop)),
			want: verdicts{"ConfigMap cfg": behind}, says: "is still out of sync", endedBy: mended,
		},
		"an owner that is not its controller stays": {
			before: inShop(cfg), setup: sharesIn(stays, cfg), commit: dropAll,
			want: verdicts{"ConfigMap cfg": "hold confirm"}, says: "ConfigMap stays owns it and stays", endedBy: approve,
		},
		"an owner that is not its controller goes too": {
			before: inShop(cfg, api), setup: sharesIn(api, cfg), commit: dropAll, want: verdicts{"ConfigMap cfg": deleted, "Deployment api": deleted},
		},
		"such an owner outlasts the app": {
			before: onlyIn(shop, cfg), setup: all(create(stranger), sharesIn(stranger, cfg)), commit: dropApp,
			want: verdicts{"Application shop": deleted, "ConfigMap cfg": "hold confirm"}, endedBy: approve,
		},
		"such an owner appears after Prune=confirm was approved": {
			before: inShop(cfg.Options("Prune=confirm")), commit: dropAll, then: all(approve, sharesIn(stays, cfg)),
			want: verdicts{"ConfigMap cfg": "hold confirm"}, says: "owns it and stays", endedBy: approve,
		},
		"Prune=confirm appears after such an owner was approved": {
			before: inShop(cfg), setup: sharesIn(stays, cfg), commit: dropAll, then: all(approve, live(cfg.Options("Prune=confirm"))),
			want: verdicts{"ConfigMap cfg": "hold confirm"}, says: "Prune=confirm", endedBy: approve,
		},
		"such an owner cannot be read": {
			before: inShop(cfg), setup: all(create(stranger), sharesIn(stranger, cfg)), commit: dropAll, then: all(unlistable(model.KindSecret), approve),
			want: verdicts{"ConfigMap cfg": "hold confirm"}, says: "cannot tell whether its owner",
		},
		"reconciling is switched off": {
			before: inShop(cfg), commit: dropAll, then: live(shop.Annotated(sim.SkipReconcile, "true")),
			want: verdicts{"ConfigMap cfg": behind}, says: "skip-reconcile", endedBy: approve,
		},
		"its Application was deleted": {
			before: inShop(cfg), commit: dropAll, then: remove(shop), want: verdicts{"ConfigMap cfg": behind}, says: "has been deleted", endedBy: catchup,
		},
		"the parent's sync fails": {
			before: onlyIn(shop, cfg), setup: trouble(sim.Troubles{Rejects: "anchor"}), commit: editAndRemove,
			want: verdicts{"Application shop": behind, "ConfigMap cfg": deleted}, endedBy: mended,
		},
		"the parent's sync fails, and it has pruned the Application": {
			before: onlyIn(shop, cfg), setup: trouble(sim.Troubles{Rejects: "anchor"}), commit: editAndRemove, then: all(remove(shop), catchup),
			want: verdicts{"ConfigMap cfg": deleted},
		},
		"someone deletes the Application before its parent has read the commit": {
			before: onlyIn(shop, cfg), commit: dropApp, lagging: true, then: remove(shop), want: verdicts{"ConfigMap cfg": behind}, endedBy: catchup,
		},

		"a deny window": {
			before: inShop(cfg), setup: deny("shop"), commit: editAndDrop, want: verdicts{"ConfigMap cfg": closed}, says: "T14:00:00Z", endedBy: later,
		},
		"a deny window, approved": {
			before: inShop(cfg), setup: deny("shop"), commit: editAndDrop, want: verdicts{"ConfigMap cfg": closed}, says: "besides", endedBy: approve,
		},
		"a deny window for another app": {before: inShop(cfg), setup: deny("infra"), commit: dropAll, want: verdicts{"ConfigMap cfg": deleted}},
		"a window closes after another wait was approved": {
			before: inShop(cfg), commit: dropAll, lagging: true, then: all(approve, deny("shop")), want: verdicts{"ConfigMap cfg": closed},
		},
		"Argo CD falls behind after a window was approved": {
			before: inShop(cfg), setup: deny("shop"), commit: dropAll, then: all(approve, trouble(sim.Troubles{RepoServerDown: true}), catchup),
			want: verdicts{"ConfigMap cfg": behind}, endedBy: approve,
		},
		"the parent's deny window": {
			before: onlyIn(shop, cfg), setup: deny(sim.RootApp().Name), commit: dropApp,
			want: verdicts{"Application shop": closed, "ConfigMap cfg": deleted}, endedBy: later,
		},
		"the removed app's deny window": {
			before: onlyIn(shop, cfg), setup: deny("shop"), commit: dropApp,
			want: verdicts{"Application shop": closed, "ConfigMap cfg": closed}, endedBy: later,
		},
		"the deny window of an app that Argo CD has pruned": {
			before: onlyIn(shop, cfg), setup: deny("shop"), commit: dropApp, then: all(remove(shop), catchup),
			want: verdicts{"ConfigMap cfg": closed}, endedBy: later,
		},
		"projects cannot be listed": {
			before: inShop(cfg), commit: dropAll, then: unlistable(model.KindAppProject), want: verdicts{"ConfigMap cfg": closed}, says: "cannot tell", endedBy: heal,
		},

		"its project no longer permits it": {
			before: inShop(cfg), commit: dropAll, want: verdicts{"ConfigMap cfg": "hold project"}, endedBy: approve,
			then: live(sim.Of(model.KindAppProject, sim.DefaultProject).In(sim.ArgoNamespace).With(`"spec":{"destinations":[{"name":"*","namespace":"argocd"}]}`)),
		},
		"a hook is dropped": {
			before: inShop(cfg.Annotated("argocd.argoproj.io/hook", "PreSync")), commit: dropAll, want: verdicts{"ConfigMap cfg": protected}, says: "prunes no hook",
		},
		"a hook goes with its app": {
			before: onlyIn(shop, cfg.Annotated("argocd.argoproj.io/hook", "PreSync")), commit: dropApp,
			want: verdicts{"Application shop": deleted, "ConfigMap cfg": deleted},
		},
	})
}

// hourly is an installation with no settings but a refresh interval.
type hourly struct{ model.Installation }

func (hourly) RefreshInterval() time.Duration                                        { return time.Hour }
func (hourly) Excludes(model.GroupKind, model.Aliases) bool                          { return false }
func (hourly) Account(model.Project, model.Placement) (string, error)                { return "", nil }
func (hourly) Effective(p model.Project, _ func(string) model.Project) model.Project { return p }

func source(t *testing.T, base model.Source, fields string) []model.Source {
	if err := json.Unmarshal([]byte(fields), &base); err != nil {
		t.Fatal(err)
	}
	return []model.Source{base}
}

// TestEvidenceOfAgreement changes one fact at a time in the status of an Application that agrees.
func TestEvidenceOfAgreement(t *testing.T) {
	type world struct {
		*testing.T
		in  *plan.Input
		app *model.LiveApp
		// before, removal and after are the commits around the one that drops the object.
		before, removal, after string
	}
	byHand := func(w world, synced string) {
		w.app.Spec.Automated, w.app.Synced = false, []string{synced}
	}
	recorded := func(spec, synced string) func(world) {
		return func(w world) {
			byHand(w, w.after)
			base := w.app.Spec.Sources[0]
			w.app.Spec.Sources, w.app.SyncedSources, w.app.ComparedSources = source(w.T, base, spec), source(w.T, base, synced), nil
		}
	}
	chart := func(reported string) func(world) {
		return func(w world) {
			id := model.ChildID(shop.Ref())
			record := *w.in.Inventory.Apps[id]
			record.Revisions = []model.Revision{{RepoURL: "oci://charts.example", Asked: "1.14.0", Resolved: "1.14.0", Chart: true}}
			w.in.Inventory.Apps[id] = &record
			w.app.Spec.Sources = []model.Source{{RepoURL: "oci://charts.example", Chart: "shop", Revision: "1.14.0"}}
			w.app.Compared, w.app.ComparedSources, w.app.SyncedSources = []string{reported}, nil, nil
			byHand(w, reported)
		}
	}
	overlooked := func(automated, selfHeal bool, synced func(world) string) func(world) {
		return func(w world) {
			w.app.Spec.Automated, w.app.Spec.SelfHeal, w.app.Synced, w.app.SyncListsTasks = automated, selfHeal, []string{synced(w)}, true
			for i := range w.app.Resources {
				w.app.Resources[i].Overlooked = w.app.Resources[i].Prunable
			}
		}
	}
	atRemoval, atHead := func(w world) string { return w.removal }, func(w world) string { return w.after }
	failingSearch := func(w world) { w.in.Contains = func(model.Repo, string, string) bool { return false } }
	for name, c := range map[string]struct {
		change func(world)
		// waits is part of the wait's detail, or empty if the object goes.
		waits string
	}{
		"as it is":                       {func(world) {}, ""},
		"compared at the removal":        {func(w world) { w.app.Compared = []string{w.removal} }, ""},
		"compared before the removal":    {func(w world) { w.app.Compared = []string{w.before} }, "not known to have the removal"},
		"compared at a branch's name":    {func(w world) { w.app.Compared = []string{"main"} }, "last compared at main"},
		"compared, and the search fails": {func(w world) { w.app.Compared = []string{w.removal}; failingSearch(w) }, "not known to have the removal"},
		"compared with another spec":     {func(w world) { w.app.ComparedSources = source(w.T, w.app.Spec.Sources[0], `{"path":"old"}`) }, "not known to have the removal"},
		"an unsigned commit":             {func(w world) { w.app.CompareError = "the commit is not signed" }, "not signed"},
		"a status that is new to unwind": {func(w world) { w.app.SyncStatus = "Suspended" }, "has not been compared"},
		"IgnoreExtraneous":               {func(w world) { w.app.SyncStatus = "Synced" }, "IgnoreExtraneous"},
		"IgnoreExtraneous, and synced":   {func(w world) { w.app.SyncStatus, w.app.Synced = "Synced", []string{w.removal} }, ""},
		"its status was wiped":           {func(w world) { *w.app = model.LiveApp{Spec: w.app.Spec} }, "has not been compared"},
		"the controller has stopped": {func(w world) {
			w.in.Live[sim.ClusterID].Installation, w.app.ReconciledAt = hourly{}, w.in.Now.Add(-4*time.Hour)
		}, "has not been reconciled since"},
		"the controller is within its interval": {func(w world) {
			w.in.Live[sim.ClusterID].Installation, w.app.ReconciledAt = hourly{}, w.in.Now.Add(-2*time.Hour)
		}, ""},

		"by hand, before the removal":                        {func(w world) { byHand(w, w.before) }, "by hand"},
		"by hand, at the removal":                            {func(w world) { byHand(w, w.removal) }, ""},
		"by hand, and the search fails":                      {func(w world) { byHand(w, w.before); failingSearch(w) }, "by hand"},
		"by hand, and the sync overlooked it":                {overlooked(false, false, atRemoval), "did not see it during its last sync"},
		"the one automated sync overlooked it":               {overlooked(true, false, atHead), "did not see it during its last sync"},
		"an automated sync of an older commit overlooked it": {overlooked(true, false, atRemoval), ""},
		"a sync overlooked it, and self-heal would not":      {overlooked(true, true, atHead), ""},
		"an automated sync with other values overlooked it": {func(w world) {
			overlooked(true, false, atHead)(w)
			w.app.SyncedSources = source(w.T, w.app.Spec.Sources[0], `{"helm":{"valuesObject":{"extra":true}}}`)
		}, ""},
		"by hand, and the sync saw it": {func(w world) { byHand(w, w.removal); w.app.SyncListsTasks = true }, ""},
		"by hand, and not even a comparison has seen it": {func(w world) {
			byHand(w, w.removal)
			w.app.SyncListsTasks, w.app.Resources = true, slices.DeleteFunc(w.app.Resources, func(r model.AppResource) bool { return r.Prunable })
		}, "did not see it during its last sync"},
		"recurse: false":                {recorded(`{"directory":{"recurse":false}}`, `{}`), ""},
		"an empty helm block":           {recorded(`{"helm":{"valuesObject":{}}}`, `{}`), ""},
		"an added jsonnet block":        {recorded(`{"directory":{"recurse":true}}`, `{"directory":{"recurse":true,"jsonnet":{}}}`), ""},
		"values in another order":       {recorded(`{"helm":{"valuesObject":{"a":1,"b":2}}}`, `{"helm":{"valuesObject":{"b":2,"a":1}}}`), ""},
		"a value that was set to false": {recorded(`{"helm":{"valuesObject":{"a":1,"b":false}}}`, `{"helm":{"valuesObject":{"a":1}}}`), "by hand"},
		"a version with a v":            {chart("v1.14.0"), ""},
		"an OCI digest":                 {chart("sha256:" + strings.Repeat("a", 64)), ""},
		"an older chart":                {chart("1.13.0"), "by hand"},
	} {
		t.Run(name, func(t *testing.T) {
			w := world{T: t}
			read := func(into *string) action {
				return func(s *sim.World) { *into = s.Unwind.Inventory.Apps[model.ChildID(shop.Ref())].Revisions[0].Resolved }
			}
			in := scenario{
				before: inShop(cfg), setup: read(&w.before), commit: dropAll,
				then: all(read(&w.removal), commit(dirs{"elsewhere": {anchor}}), read(&w.after)),
			}.play(false).Unwind.Input()
			application, _ := in.Live.Get(shop.Ref(), model.Full)
			w.in, w.app = &in, application.Detail.App
			// The cases choose which commit was synced last, so the tasks of the first sync must go.
			w.app.SyncListsTasks = false
			for i := range w.app.Resources {
				w.app.Resources[i].AppliedByLastSync = false
			}
			c.change(w)
			p := plan.Make(in)
			got := verdictsOf(p)["ConfigMap cfg"]
			if c.waits == "" && got != deleted || c.waits != "" && (got != "wait argocd-behind" || !strings.Contains(details(p), c.waits)) {
				t.Errorf("want a wait that says %q, but got:\n%s", c.waits, details(p))
			}
		})
	}
}

func TestALongWaitForArgoCDIsOverdue(t *testing.T) {
	w := scenario{before: inShop(cfg), commit: dropAll, lagging: true}.play(false)
	p := plan.Make(w.Unwind.Input())
	if p.Items[0].Overdue || p.WakeAt.IsZero() {
		t.Fatalf("a new wait: overdue %v, wakes at %s", p.Items[0].Overdue, p.WakeAt)
	}
	in := w.Unwind.Input()
	in.Now = p.WakeAt
	if item := plan.Make(in).Items[0]; !item.Overdue || item.Action != model.Wait {
		t.Errorf("after stuckAfter: %+v", item)
	}
}
