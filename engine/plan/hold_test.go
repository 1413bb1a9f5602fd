package plan_test

import (
	"testing"
	"time"

	"unwind/engine/model"
	"unwind/test/sim"
)

func TestHoldsOnAWholeRemoval(t *testing.T) {
	confirming := onlyIn(shop, cfg.Options("Delete=confirm"), api)
	whole := func(reason string) verdicts {
		return verdicts{"Application shop": "hold " + reason, "ConfigMap cfg": "hold " + reason, "Deployment api": "hold " + reason}
	}
	approvedOn := func(app sim.Manifest, fromNow time.Duration) action {
		return func(w *sim.World) {
			w.Now = w.Now.Add(time.Minute)
			stamp := w.Now.Add(fromNow).Format(time.RFC3339)
			live(app.Annotated("argocd.argoproj.io/deletion-approved", stamp))(w)
		}
	}
	approvedAt := func(fromNow time.Duration) action { return approvedOn(shop, fromNow) }
	fleet := sim.Set("fleet").Annotated("unwind.dev/prune", "true").Spec(func(s *sim.AppSpec) { s.Preserve = true })
	limits := func(apps, objects int) action {
		return func(w *sim.World) { w.Unwind.Rules.Safety.MaxApps, w.Unwind.Rules.Safety.MaxObjects = apps, objects }
	}
	pass := func(w *sim.World) { settle(w); w.Wait(2 * time.Hour) }
	oneByOne := func(first ...action) action {
		return all(append([]action{limits(5, 1), commit(dirs{"shop": {stays, cfg}})}, first...)...)
	}
	check(t, map[string]scenario{
		"confirm, approved":          {before: confirming, commit: dropApp, want: whole("confirm"), says: "Delete=confirm", endedBy: approve},
		"confirm, deletion-approved": {before: confirming, commit: dropApp, want: whole("confirm"), endedBy: approvedAt(0)},
		"confirmed too early":        {before: confirming, commit: dropApp, then: approvedAt(-time.Hour), want: whole("confirm")},
		"confirmed for the future":   {before: confirming, commit: dropApp, then: approvedAt(time.Hour), want: whole("confirm")},
		"confirmed on the parent that dropped the app": {
			before: dirs{"root": {infra}, "infra": {anchor, shop}, "shop": {cfg.Options("Delete=confirm"), api}}, commit: dirs{"infra": {anchor}},
			want: whole("confirm"), endedBy: approvedOn(infra, 0),
		},
		"confirmed further up, where nothing was dropped": {
			before: dirs{"root": {infra}, "infra": {sim.App("team")}, "team": {anchor, shop}, "shop": {cfg.Options("Delete=confirm"), api}},
			commit: dirs{"team": {anchor}}, then: approvedOn(infra, 0), want: whole("confirm"),
		},
		"confirmed above a set that stays, whose controller has deleted the Application": {
			before: dirs{"root": {infra}, "infra": {fleet}, "fleet-1": {cfg.Options("Delete=confirm")}, "fleet-2": {stays}}, commit: dropFleet1,
			then: approvedOn(infra, 0), want: verdicts{"ConfigMap cfg": "hold confirm"}, says: "Delete=confirm", endedBy: approve,
		},
		"confirm on an Application that is gone": {
			before: onlyIn(shop.Options("Prune=confirm"), cfg), commit: dropApp, then: remove(shop), want: verdicts{"ConfigMap cfg": "hold confirm"},
		},
		"confirm on a dependent": {
			before: inShop(api), setup: owns(api, cfg.Options("Prune=confirm")), commit: dropAll, want: verdicts{"Deployment api": "hold confirm"},
		},

		"too many apps":    {before: onlyIn(shop, cfg, api), setup: limits(0, 200), commit: dropApp, want: whole("blast-radius"), endedBy: approve},
		"too many objects": {before: onlyIn(shop, cfg, api), setup: limits(5, 2), commit: dropApp, then: pass, want: whole("blast-radius")},
		"just within the budget": {
			before: onlyIn(shop, cfg), setup: limits(1, 2), commit: dropApp, want: verdicts{"Application shop": deleted, "ConfigMap cfg": deleted},
		},
		"the budget is spent":      {before: inShop(cfg, api), setup: oneByOne(run), commit: dropAll, want: verdicts{"ConfigMap cfg": "hold blast-radius"}},
		"the budget has come back": {before: inShop(cfg, api), setup: oneByOne(run, pass), commit: dropAll, want: verdicts{"ConfigMap cfg": deleted}},
		"approvals spend none of it": {
			before: inShop(cfg, api.Options("Prune=confirm")), setup: oneByOne(approve, run), commit: dropAll, want: verdicts{"ConfigMap cfg": deleted},
		},

		"empty": {before: onlyIn(shop, cfg), commit: dirs{"shop": {}}, want: verdicts{"ConfigMap cfg": "hold empty"}, endedBy: approve},
		"allowEmpty": {
			before: onlyIn(shop.Spec(func(s *sim.AppSpec) { s.AllowEmpty = true }), cfg), commit: dirs{"shop": {}}, want: verdicts{"ConfigMap cfg": deleted},
		},
		"history": {
			before: inShop(), setup: all(commit(inShop(cfg)), func(w *sim.World) { w.Git.Rewind() }),
			want: verdicts{"ConfigMap cfg": "hold history"}, endedBy: approve,
		},
		"config": {
			before: dirs{"root": {anchor, cfg}, "other": {anchor}}, then: func(w *sim.World) {
				w.Unwind.Roots[0].Sources = []model.Source{{RepoURL: sim.Repo, Path: "other"}}
				w.Unwind.Poll()
			},
			want: verdicts{"ConfigMap cfg": "hold config"},
		},
	})
}

func volume(policy, claimName string) sim.Manifest {
	return sim.Of(model.KindPV, "disk").With(`"spec":{"persistentVolumeReclaimPolicy":"` + policy + `","claimRef":{"namespace":"web","name":"` + claimName + `"}}`)
}

var boundClaim = claim.With(`"spec":{"volumeName":"disk"}`)

func TestData(t *testing.T) {
	held, goes := verdicts{"PersistentVolumeClaim data": "hold data"}, verdicts{"PersistentVolumeClaim data": deleted}
	check(t, map[string]scenario{
		"an unbound claim":        {before: inShop(claim), commit: dropAll, want: held, endedBy: approve},
		"its volume is deleted":   {before: inShop(boundClaim), setup: create(volume("Delete", "data")), commit: dropAll, want: held},
		"its volume is retained":  {before: inShop(boundClaim), setup: create(volume("Retain", "data")), commit: dropAll, want: goes},
		"the volume is another's": {before: inShop(boundClaim), setup: create(volume("Retain", "other")), commit: dropAll, want: held},
		"volumes cannot be read": {
			before: inShop(boundClaim), setup: create(volume("Retain", "data")), commit: dropAll, then: unlistable(model.KindPV), want: held, endedBy: heal,
		},
		"deleteData": {before: inShop(claim), setup: func(w *sim.World) { w.Unwind.Rules.Safety.DeleteData = true }, commit: dropAll, want: goes},
		"a volume":   {before: inShop(volume("Delete", "")), commit: dropAll, want: verdicts{"PersistentVolume disk": "hold data"}},
		"a dependent claim": {
			before: inShop(api), setup: owns(api, claim), commit: dropAll, want: verdicts{"Deployment api": "hold data"}, endedBy: approve,
		},
	})
}

func TestCollateral(t *testing.T) {
	const held = "hold collateral"
	// The app's own objects must not be in the Namespace.
	elsewhere, drop := onlyIn(shop.To("db"), stays, web), dirs{"shop": {stays}}
	sticky := func(w *sim.World) { w.Cluster.Sticky = true }
	cascading := shop.Finalized(sim.Cascade)
	hooked := shop.Finalized(sim.Cascade, "post-delete-finalizer.argocd.argoproj.io")
	check(t, map[string]scenario{
		"default content": {before: elsewhere, commit: drop, want: verdicts{"Namespace web": deleted}},
		"a stranger in a Namespace": {
			before: elsewhere, setup: create(stranger), commit: drop, want: verdicts{"Namespace web": held}, says: "Secret web/stranger", endedBy: remove(stranger),
		},
		"approved": {before: elsewhere, setup: create(stranger), commit: drop, want: verdicts{"Namespace web": held}, endedBy: approve},
		"another stranger after the approval": {
			before: elsewhere, setup: create(stranger), commit: drop, then: all(approve, create(cfg)), want: verdicts{"Namespace web": held},
		},
		"protected default content": {
			before: elsewhere, setup: live(sim.ConfigMap("kube-root-ca.crt").Options("Prune=false")), commit: drop, want: verdicts{"Namespace web": held},
		},
		"a kind cannot be listed": {
			before: elsewhere, setup: create(stranger.In("db")), commit: drop, then: unlistable(model.KindSecret), want: verdicts{"Namespace web": held}, endedBy: heal,
		},
		"a group cannot be discovered": {
			before: elsewhere, commit: drop, then: func(w *sim.World) { w.Cluster.Undiscovered = "metrics.k8s.io" },
			want: verdicts{"Namespace web": held}, says: "metrics.k8s.io", endedBy: heal,
		},
		"instances of a CRD": {
			before: inShop(crd), setup: create(widget.In("db")), commit: dropAll,
			want: verdicts{"CustomResourceDefinition widgets.example.com": held}, says: "1 object", endedBy: remove(widget.In("db")),
		},
		"instances cannot be listed": {
			before: inShop(crd), commit: dropAll, then: unlistable(sim.KindWidget), want: verdicts{"CustomResourceDefinition widgets.example.com": held}, endedBy: heal,
		},
		"dependents cannot be listed": {
			before: inShop(cfg), setup: create(stranger), commit: dropAll, then: unlistable(model.KindSecret), want: verdicts{"ConfigMap cfg": held}, endedBy: heal,
		},
		"PrunePropagationPolicy=orphan": {
			before: withApp(shop.SyncOptions("PrunePropagationPolicy=orphan"), api), commit: dropAll, want: verdicts{"Deployment api": held}, endedBy: approve,
		},
		"a dependent that Helm has marked": {
			before: inShop(api), setup: all(owns(api, cfg), edit(cfg, func(o *sim.Object) { o.Release = "other" })), commit: dropAll,
			want: verdicts{"Deployment api": held},
		},
		"a dependent that another app has marked": {
			before: inShop(api), setup: all(owns(api, cfg), edit(cfg, func(o *sim.Object) { o.Tracking = "other:/ConfigMap:web/cfg" })), commit: dropAll,
			want: verdicts{"Deployment api": held},
		},
		"a cascade that will not come off, and a protected object": {
			before: onlyIn(cascading, cfg.Options("Prune=false")), setup: sticky, commit: dropApp, then: run,
			want: verdicts{"Application shop": held, "ConfigMap cfg": protected}, endedBy: all(heal, func(w *sim.World) { w.Wait(time.Hour) }),
		},
		"a cascade that would set off that of an app which stays": {
			before: dirs{"root": {anchor, cascading}, "shop": {infra.Finalized(sim.Cascade)}, "infra": {claim}}, setup: sticky,
			commit: dirs{"root": {anchor, infra.Finalized(sim.Cascade)}},
			then:   all(syncApp(shop), run),
			want:   verdicts{"Application shop": held}, says: "PersistentVolumeClaim web/data (it has the mark of app infra)",
		},
		"a cascade while an API group cannot be discovered": {
			before: onlyIn(hooked, cfg), commit: dropApp, then: func(w *sim.World) { w.Cluster.Undiscovered = "metrics.k8s.io" },
			want: verdicts{"Application shop": held, "ConfigMap cfg": deleted}, says: "cannot list",
		},
		"a cascade with hooks, and a held object": {
			before: onlyIn(hooked, claim), commit: dropApp, want: verdicts{"Application shop": held, "PersistentVolumeClaim data": "hold data"},
		},
		"a cascade with hooks, and a waiting object": {
			before: onlyIn(hooked, cfg), setup: create(sim.Deployment("user", "cfg")), commit: dropApp,
			want: verdicts{"Application shop": "wait in-use", "ConfigMap cfg": "wait in-use"},
		},
		"a cascade with hooks, and a copied mark": {
			before: onlyIn(hooked, cfg), setup: all(create(stranger), edit(stranger, func(o *sim.Object) { o.Tracking = "shop:/ConfigMap:web/cfg" })),
			commit: dropApp, want: verdicts{"Application shop": held, "ConfigMap cfg": deleted}, says: "stranger",
		},
		"approving an Application's own wait lets no cascade take more": {
			before: onlyIn(hooked, cfg, api.Options("Prune=false")), commit: dropApp,
			setup: func(w *sim.World) { w.Unwind.Rules.Safety.Grace = sim.Grace },
			then:  func(w *sim.World) { p, _ := settle(w); w.Unwind.Approve(p.Items[0]) },
			want:  verdicts{"Application shop": "wait grace", "ConfigMap cfg": "wait grace", "Deployment api": protected},
		},
		"a cascade with hooks names what is in a Namespace": {
			before: onlyIn(hooked, web), setup: create(stranger), commit: dropApp, then: all(approve, create(cfg)),
			want: verdicts{"Application shop": held, "Namespace web": held}, says: "ConfigMap web/cfg (with Namespace web)",
		},
		"a cascade with hooks, and another app's held object in its Namespace": {
			before: dirs{"root": {anchor, hooked, infra}, "shop": {web}, "infra": {claim}}, commit: dropApp,
			want: verdicts{"Application shop": held, "Application infra": deleted, "Namespace web": deleted, "PersistentVolumeClaim data": "hold data"},
		},
		"a cascade with hooks, and another app's held object with its mark": {
			before: dirs{"root": {anchor, hooked, infra}, "shop": {claim}, "infra": {claim}}, commit: dropApp,
			then: edit(claim, func(o *sim.Object) { o.Tracking = "shop:/PersistentVolumeClaim:web/elsewhere" }),
			want: verdicts{"Application shop": held, "Application infra": deleted, "PersistentVolumeClaim data": "hold data"},
		},
		"what a CRD's instances own": {
			before: inShop(crd), setup: all(create(widget), owns(widget, claim)), commit: dropAll,
			want: verdicts{"CustomResourceDefinition widgets.example.com": held}, says: "PersistentVolumeClaim web/data (with Widget web/w)",
		},
		"a cascade with hooks, and no objection": {
			before: onlyIn(hooked, cfg), commit: dropApp, want: verdicts{"Application shop": deleted, "ConfigMap cfg": deleted},
		},
	})
}

func dependsOn(m sim.Manifest, configMap string) sim.Manifest {
	return m.Annotated("config.kubernetes.io/depends-on", "/namespaces/web/ConfigMap/"+configMap)
}

var (
	project    = sim.Of(model.KindAppProject, "team").With(`"spec":{"sourceRepos":["*"],"destinations":[{"name":"*","namespace":"*"}]}`)
	inProject  = shop.Spec(func(s *sim.AppSpec) { s.Project = "team" })
	argoSecret = sim.Of(model.KindSecret, "access").In(sim.ArgoNamespace)
)

func secretSays(secret model.ArgoSecret) action {
	secret.Ref = argoSecret.Ref()
	return func(w *sim.World) { w.Cluster.Secrets = append(w.Cluster.Secrets, secret) }
}

func TestNeeded(t *testing.T) {
	const held = "hold needed"
	withSecret := dirs{"root": {shop, argoSecret}, "shop": {cfg}}
	check(t, map[string]scenario{
		"an operator by its RBAC": {
			before: inShop(operator), setup: create(append(objects{crd, widget}, widgetRBAC...)...), commit: dropAll,
			want: verdicts{"Deployment operator": held}, says: "Widget web/w", endedBy: remove(widget),
		},
		"an operator by its CRD": {
			before: inShop(operator, crd), setup: create(widget), commit: dirs{"shop": {stays, crd}}, want: verdicts{"Deployment operator": held}, endedBy: approve,
		},
		"instances cannot be listed": {
			before: inShop(operator, crd), commit: dirs{"shop": {stays, crd}}, then: all(unlistable(sim.KindWidget), approve), want: verdicts{"Deployment operator": held},
		},
		"no operator": {before: inShop(api), setup: create(append(objects{crd, widget}, widgetRBAC...)...), commit: dropAll, want: verdicts{"Deployment api": deleted}},
		"a webhook's backend": {
			before: inShop(api, service), setup: create(webhook), commit: dropAll,
			want: verdicts{"Deployment api": held, "Service hook": held}, says: "check", endedBy: remove(webhook),
		},
		"an AppProject": {before: dirs{"root": {project, inProject}, "shop": {cfg}}, commit: dirs{"root": {inProject}}, want: verdicts{"AppProject team": held}},
		"an AppProject of a hand-made app": {
			before: dirs{"root": {project, anchor}}, setup: create(inProject), commit: dropApp, want: verdicts{"AppProject team": held}, endedBy: remove(shop),
		},
		"an AppProject that does not admit the namespace of an app that names it": {
			before: dirs{"root": {project, anchor}}, setup: create(inProject.In("other")), commit: dropApp, want: verdicts{"AppProject team": deleted},
		},
		"an AppProject that does": {
			before: dirs{"root": {project.With(`"spec":{"sourceNamespaces":["oth*"]}`), anchor}}, setup: create(inProject.In("other")),
			commit: dropApp, want: verdicts{"AppProject team": held},
		},
		"a repository Secret": {
			before: withSecret, setup: secretSays(model.ArgoSecret{RepoURL: sim.Repo}), commit: dirs{"root": {shop}}, want: verdicts{"Secret access": held},
		},
		"a cluster Secret": {
			before: withSecret, setup: secretSays(model.ArgoSecret{Name: "prod"}), commit: dirs{"root": {shop}}, want: verdicts{"Secret access": held},
		},
		"an unused cluster Secret": {
			before: withSecret, setup: secretSays(model.ArgoSecret{Name: "edge"}), commit: dirs{"root": {shop}}, want: verdicts{"Secret access": deleted},
		},
		"declared depends-on": {
			before: inShop(cfg, dependsOn(api, "cfg")), commit: dirs{"shop": {stays, dependsOn(api, "cfg")}}, then: live(api), want: verdicts{"ConfigMap cfg": held},
		},
		"depends-on that appears after an approval": {
			before: inShop(cfg), setup: create(dependsOn(stranger, "cfg")), commit: dropAll,
			then: all(approve, create(dependsOn(sim.Of(model.KindSecret, "later"), "cfg"))), want: verdicts{"ConfigMap cfg": held}, says: "later",
		},
		"live depends-on": {
			before: inShop(cfg), setup: create(dependsOn(stranger, "cfg")), commit: dropAll, want: verdicts{"ConfigMap cfg": held}, endedBy: remove(stranger),
		},
	})
}

func TestOrphansAndLeftovers(t *testing.T) {
	const orphan = "hold orphan"
	database := sim.Of(model.KindStatefulSet, "db").With(`"spec":{"template":{},"volumeClaimTemplates":[{"metadata":{"name":"data"}}]}`)
	itsClaim := sim.Of(model.KindPVC, "data-db-0")
	creating := shop.SyncOptions("CreateNamespace=true")
	check(t, map[string]scenario{
		"the same commit renders differently": {
			before: inShop(onlyOnV1(cfg)), then: upgrade, want: verdicts{"ConfigMap cfg": orphan}, endedBy: approve,
		},
		"an approved orphan whose app can no longer be read": {
			before: inShop(onlyOnV1(cfg)), then: all(upgrade, approve, commit(dirs{"shop": {sim.Broken}})), want: verdicts{},
		},
		"an approved orphan that comes back": {
			before: inShop(onlyOnV1(cfg)), want: verdicts{"ConfigMap cfg": orphan}, says: "recreated since it was approved",
			then: all(upgrade, approve, run, create(cfg), edit(cfg, func(o *sim.Object) { o.Tracking = "shop:/ConfigMap:web/cfg" })),
		},
		"a created Namespace that another app has come to use": {
			before: onlyIn(creating, cfg), setup: all(requestLeftovers, create(web)), commit: dropApp,
			then: all(func(w *sim.World) { settle(w) }, commit(dirs{"root": {anchor, infra}, "infra": {}})),
			want: verdicts{"Application shop": deleted, "ConfigMap cfg": deleted, "Namespace web": claimed},
		},
		"a certificate's Secret while Ingresses cannot be listed": {
			before: inShop(certificate), setup: all(requestLeftovers, create(issued, ingress.In("db"))), commit: dropAll, then: unlistable(model.KindIngress),
			want: verdicts{"Certificate tls": "wait in-use", "Secret tls": "wait in-use"},
		},
		"a source leaves the config": {
			before: dirs{"root": {cfg}}, then: func(w *sim.World) { w.Unwind.Roots = nil; w.Unwind.Poll() }, want: verdicts{"ConfigMap cfg": orphan},
		},
		"a claim that was not asked for": {
			before: inShop(database), setup: create(itsClaim), commit: dropAll, want: verdicts{"StatefulSet db": deleted, "PersistentVolumeClaim data-db-0": orphan},
		},
		"a claim that was asked for": {
			before: inShop(database), setup: all(requestLeftovers, create(itsClaim)), commit: dropAll,
			want: verdicts{"StatefulSet db": deleted, "PersistentVolumeClaim data-db-0": "hold data"}, endedBy: approve,
		},
		"a claim whose StatefulSet turns out to stay": {
			before: inShop(database), setup: all(requestLeftovers, create(itsClaim)), commit: dropAll,
			then: all(func(w *sim.World) { settle(w) }, live(database.Options("Prune=false"))),
			want: verdicts{"StatefulSet db": protected, "PersistentVolumeClaim data-db-0": claimed},
		},
		"a created Namespace": {
			before: onlyIn(creating, cfg), setup: all(requestLeftovers, create(web)), commit: dropApp,
			want: verdicts{"Application shop": deleted, "ConfigMap cfg": deleted, "Namespace web": "delete leftover"}, endedBy: poll,
		},
		"a destination in which the app never had an object": {
			before: onlyIn(creating, cfg.In("db")), setup: all(requestLeftovers, create(web)), commit: dropApp,
			want: verdicts{"Application shop": deleted, "ConfigMap cfg": deleted},
		},
		"a certificate's Secret that an Ingress still names": {
			before: inShop(certificate), setup: all(requestLeftovers, create(issued, ingress)), commit: dropAll,
			want: verdicts{"Certificate tls": "wait in-use", "Secret tls": "wait in-use"}, endedBy: remove(ingress),
		},
	})
}

func TestStuck(t *testing.T) {
	comesBack := all(run, create(cfg), edit(cfg, func(o *sim.Object) { o.Tracking, o.Manager = "shop:/ConfigMap:web/cfg", "robot" }))
	check(t, map[string]scenario{
		"it came back twice": {before: inShop(cfg), commit: dropAll, then: all(comesBack, comesBack), want: verdicts{"ConfigMap cfg": deleted}},
		"it came back three times": {
			before: inShop(cfg), commit: dropAll, then: all(comesBack, comesBack, comesBack),
			want: verdicts{"ConfigMap cfg": "stuck recreated"}, says: "robot", endedBy: approve,
		},
		"a finalizer never clears": {
			before: inShop(cfg.Finalized("example.com/never"), api), commit: dropAll, then: all(run, func(w *sim.World) { w.Wait(time.Hour) }),
			want: verdicts{"ConfigMap cfg": "stuck finalizer", "Deployment api": deleted}, says: "example.com/never", endedBy: live(cfg),
		},
	})
}
