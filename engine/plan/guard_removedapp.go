package plan

import (
	"slices"

	"unwind/engine/model"
)

// A removed app's parent must agree to its deletion. This file asks whether the app itself is ready for Argo CD's cascade.

// removedApps gives the removed app that an object leaves with, and the one that it starts, if they have an Application.
func (p *planner) removedApps(n *node) []*model.AppRecord {
	return slices.DeleteFunc([]*model.AppRecord{n.app, p.startedApp(n)}, func(app *model.AppRecord) bool {
		return app == nil || !p.appRemoved(app) || app.Object.GroupKind != model.KindApplication
	})
}

// removedAppsBusy waits while Argo CD would not start the cascade of a removed app.
func (p *planner) removedAppsBusy(n *node) verdict {
	for _, app := range p.removedApps(n) {
		// If Applications cannot be read, stillWanted says so.
		application, _ := p.application(app, model.Marks{})
		switch {
		case application == nil:
		case application.Detail.App.SkipReconcile:
			v := wait(model.ReasonArgoBehind, "%s has the annotation argocd.argoproj.io/skip-reconcile, so Argo CD would delete nothing of it; this ends when that is taken off", app.Object)
			v.next = "kubectl annotate " + app.Object.Args() + " argocd.argoproj.io/skip-reconcile-"
			return v
		case application.Detail.App.Syncing:
			v := wait(model.ReasonArgoBehind, "%s is being synced, and Argo CD deletes an app only after that; this ends when the operation has finished or is terminated%s",
				app.Object, argoSays(application.Detail.App.SyncMessage))
			v.next = "argocd app terminate-op " + model.ShellWord(app.Object.Namespace+"/"+app.Object.Name)
			return v
		}
	}
	return verdict{}
}

// deletedWhileBusy holds an app whose Application someone else deleted while removedAppsBusy would have waited.
// The cascade would have waited too, and now nothing can show that the wait is over.
func (p *planner) deletedWhileBusy(n *node) verdict {
	e, busy := p.Inventory.Entries[n.app.Object], n.app.Syncing || n.app.SkipReconcile
	switch {
	case !busy || p.Preview || !p.appRemoved(n.app) || e != nil && deletedByUnwind(e) || !p.hasNoApplication(n):
		return verdict{}
	case n.app.SkipReconcile:
		return hold(model.ReasonConfirm, "%s was deleted while it had the annotation argocd.argoproj.io/skip-reconcile, with which Argo CD's cascade would have deleted nothing", n.app.Object)
	}
	return hold(model.ReasonConfirm, "%s was deleted while it was being synced, and Argo CD's cascade would have waited for that sync to end", n.app.Object)
}

func (p *planner) removedAppsWindows(n *node) (closed verdict) {
	for _, app := range p.removedApps(n) {
		closed = firstOf(closed, p.windowsOf(app.Object, &app.Spec, false))
	}
	return closed
}
