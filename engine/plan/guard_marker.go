package plan

import (
	"slices"

	"unwind/engine/model"
)

// askMarkingApplication is for an object that moved to another app and left Git before that
// app had applied it. It still has the mark of its former Application, which is the one that
// would prune it, and which may be serving with it until its next sync.
func (p *planner) askMarkingApplication(n *node) (behind, closed verdict) {
	marked := p.markedApp(n.app, n.live.Marks)
	if marked == "" || marked == n.app.Name || n.app.IsRoot() || n.entry.Exit.Leftover != "" {
		return verdict{}, verdict{}
	}
	ref := model.ApplicationRef(n.app.Home, marked, p.Rules.ArgoNamespace)
	// If Applications cannot be read, stillWanted says so.
	application := p.applicationAt(ref).object
	if application == nil || application.Terminating() {
		return verdict{}, verdict{}
	}
	if going := p.nodeOf(application); going != nil {
		// That Application goes only with agreement, which then covers what has its mark.
		if going != n {
			p.link(ruleApp, going, n)
		}
		return verdict{}, p.windowsOf(ref, &application.Detail.App.Spec, false)
	}
	app := p.Inventory.Apps[model.ChildID(ref)]
	if app == nil {
		app = p.Inventory.Apps[model.RootID(n.app.Source)] // A source's objects have the mark of whatever syncs it.
	}
	if app == nil {
		return verdict{}, verdict{}
	}
	return p.ask(application, app, n.entry)
}

// formerApplication gives the live Application whose mark an object still has, if it has moved to an app that never applied it.
func (p *planner) formerApplication(e *model.Entry, app *model.AppRecord) *model.Object {
	marked := p.markedApp(app, e.Marks)
	if e.Handover == nil || marked == "" || marked == app.Name {
		return nil
	}
	return p.applicationAt(model.ApplicationRef(app.Home, marked, p.Rules.ArgoNamespace)).object
}

// markedByDepartedApp holds a moved object once the Application whose mark it has is gone or going. Only that
// Application's cascade could take it, under options, hooks and a project that the present app does not share.
func (p *planner) markedByDepartedApp(n *node) verdict {
	marked := p.markedApp(n.app, n.live.Marks)
	if marked == "" || marked == n.app.Name || p.hasNoArgoCDToFollow(n) {
		return verdict{}
	}
	ref := model.ApplicationRef(n.app.Home, marked, p.Rules.ArgoNamespace)
	moved := n.entry.Handover != nil
	if n.app.IsRoot() {
		// A source takes an object over without a mark of its own, so it keeps no record of a move.
		former := p.Inventory.Entries[ref]
		moved = former != nil && former.Exit != nil && !slices.Contains(n.entry.Declarers, model.ChildID(ref))
	}
	if !moved {
		return verdict{}
	}
	// If Applications cannot be read, stillWanted says so.
	if a := p.applicationAt(ref); !a.Known || a.object != nil && !a.object.Terminating() && p.nodeOf(a.object) == nil {
		return verdict{}
	}
	return hold(model.ReasonConfirm, "it moved to app %s, which never applied it, and app %s, whose tracking it still has, is gone or going, "+
		"so nothing shows that Argo CD would delete it", n.app.Name, marked)
}
