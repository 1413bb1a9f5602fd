package plan

import (
	"slices"

	"unwind/engine/model"
)

// Argo CD renders an app's PreDelete hooks, such as a last backup, from Git when the Application is deleted. A comparison
// that cannot render them takes their finalizers off, and does so even if the Application was deleted while it was running.
// A missing finalizer therefore does not show that the hooks have run.

// hasPreDeleteHooks reports whether a removed app has had the finalizer, and still has hooks as far as unwind knows.
// An app that unwind does not render has no inputs, and may declare anything.
func (p *planner) hasPreDeleteHooks(app *model.AppRecord) bool {
	return app != nil && app.PreDelete.Armed && (app.PreDelete.Declared || app.Inputs == "") && p.appRemoved(app)
}

// skipsPreDeleteHooks holds a removed app whose hooks will never run, or were not seen to. Argo CD's own cascade would have stopped at them.
func (p *planner) skipsPreDeleteHooks(n *node) verdict {
	for _, app := range []*model.AppRecord{p.startedApp(n), n.app} {
		if p.hasPreDeleteHooks(app) && app.PreDelete.Lost {
			return hold(model.ReasonConfirm, "app %s has PreDelete hooks that Argo CD can no longer run, as happens when its files leave Git with it; "+
				"to run them, put the files back and remove only the Application", app.Name)
		}
	}
	if !p.hasPreDeleteHooks(n.app) || n.app.PreDelete.Ran || p.Preview {
		return verdict{}
	}
	application, knowledge := p.application(n.app, model.Marks{})
	switch first := p.byRef[n.app.Object]; {
	case !knowledge.Known:
		return cannotTell(knowledge, wait, model.ReasonArgoBehind, "whether its app's PreDelete hooks have run")
	case application == nil || !application.Detail.App.PreDelete:
		return hold(model.ReasonConfirm, "app %s has PreDelete hooks, and %s was deleted without unwind seeing them finish; "+
			"check whether they ran, since Argo CD skips them when the app's files leave Git with it", n.app.Name, n.app.Object)
	case first == nil || first.live == nil:
		// Two watches report on the Application, and the one that shows its hooks is behind.
		return wait(model.ReasonArgoBehind, "%s has PreDelete hooks; this ends when they have finished", application.Ref)
	}
	// The order keeps the object behind its Application.
	return verdict{}
}

// mayForgetPreDeleteHooks keeps an Application until Argo CD has rendered its hooks from the commit that removed it.
// Deleting it sooner would race with the comparison that finds its files gone.
func (p *planner) mayForgetPreDeleteHooks(n *node) verdict {
	app := p.startedApp(n)
	if p.Preview || n.terminating() || !p.hasPreDeleteHooks(app) || !app.Reconciled {
		return verdict{}
	}
	// If Applications cannot be read, stillWanted says so.
	application, _ := p.application(app, model.Marks{})
	if application == nil || !application.Detail.App.PreDelete || p.hasReadRemoval(n, application.Detail.App) {
		return verdict{}
	}
	v := wait(model.ReasonArgoBehind, "%s has PreDelete hooks, whose files may have left Git with it; this ends when Argo CD has compared it with the commit%s",
		application.Ref, argoSays(application.Detail.App.CompareError))
	v.next = refreshCommand(application.Ref)
	return v
}

// hasReadRemoval reports whether a removed Application renders, at the removal's commit in each source that the commit can have changed.
func (p *planner) hasReadRemoval(n *node, live *model.LiveApp) bool {
	parent, dropped := p.dropper(n)
	if parent == nil || dropped.Exit == nil {
		return wasCompared(live)
	}
	var commit string
	if dropped.Exit.Commit != nil {
		commit = dropped.Exit.Commit.ID
	}
	for i, source := range live.Spec.Sources {
		inSameRepository := func(read model.Revision) bool {
			return !read.Chart && model.RepoKey(read.RepoURL) == model.RepoKey(source.RepoURL)
		}
		if !slices.ContainsFunc(parent.Revisions, inSameRepository) {
			continue
		}
		if reader := p.readerOf(source); reader != nil && !p.sourceHasRemoval(live, i, reader, commit) {
			return false
		}
	}
	return wasCompared(live)
}

// readerOf gives an app that stays and asks for the same branch as a source, with only that revision. It is nil if there is none.
func (p *planner) readerOf(source model.Source) *model.AppRecord {
	for _, app := range p.Tree.Order {
		if i := slices.IndexFunc(app.Revisions, func(read model.Revision) bool { return follows(source, read) }); i >= 0 && app.State.Read() {
			reader := app.AppRecord
			reader.Revisions = app.Revisions[i : i+1]
			return &reader
		}
	}
	return nil
}
