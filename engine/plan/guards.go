package plan

import (
	"slices"

	"unwind/engine/model"
)

// guard looks at one live object. It also records the order that its reads
// reveal, so an object never goes before the facts that could put it later.
type guard func(p *planner, n *node) verdict

// keeps decide what stays. Everything else is measured against that.
var keeps = []guard{
	(*planner).released, (*planner).replaced, (*planner).protected, (*planner).claimed, (*planner).ignoredByArgoCD, (*planner).unrequested,
	(*planner).keptBySet,
}

// guards are in the order in which their reasons are shown.
var guards = []guard{
	(*planner).unreadable, (*planner).agreement, (*planner).setBehind, (*planner).replacement, (*planner).inUse,
	(*planner).data, (*planner).collateral,
	(*planner).neededAsOperator, (*planner).neededAsBackend, (*planner).neededByApps, (*planner).neededByName,
	(*planner).skipsPreDeleteHooks, (*planner).mayForgetPreDeleteHooks, (*planner).runsAsDeleteHook,
	(*planner).deletedWhileBusy, (*planner).markedByDepartedApp, (*planner).ownedByWhatStays,
	(*planner).strandsApplications, (*planner).withinProject, (*planner).overlookedBySync,
	(*planner).retained, (*planner).recreated, (*planner).paused, (*planner).grace,
}

// decideKeeps finds what stays. Keeping one object can keep its owner, its
// dependents and its subtree, so it goes on until nothing changes.
func (p *planner) decideKeeps() {
	for _, n := range p.nodes {
		if n.live == nil {
			continue
		}
		for _, g := range keeps {
			if n.verdict = g(p, n); n.verdict.stops() {
				break
			}
		}
	}
	relations := []guard{(*planner).keptFromAbove, (*planner).keptWithOrigin, (*planner).keptByController, (*planner).keptByDependents}
	for changed := true; changed; {
		changed, p.memo.goes, p.memo.above = false, nil, nil
		for _, n := range p.nodes {
			for _, g := range relations {
				if n.live == nil || n.stays() {
					break
				}
				switch v := g(p, n); {
				case v.action == model.Keep:
					n.verdict, n.reading, changed = v, false, true
				case v.reason == model.ReasonReading:
					n.reading = true
				case v.stops():
					n.verdict = v
				}
			}
		}
	}
}

// applyGuards gives each object that is going the first reason to stop it that
// nobody has approved.
func (p *planner) applyGuards() {
	for _, n := range p.nodes {
		if n.live == nil || n.stays() {
			continue
		}
		for _, g := range guards {
			switch v := g(p, n); {
			case v.reason == model.ReasonReading:
				n.reading = true
			case v.action == model.Hold && !n.approves(v):
				n.verdict, n.holds = firstOf(n.verdict, v), append(n.holds, v)
			case v.stops() && !n.verdict.stops() && !n.approves(v):
				n.verdict = v
			}
		}
	}
}

// passGuardsUp stops an owner while one of the inventory's objects that it would
// take is stopped.
func (p *planner) passGuardsUp() {
	for _, n := range p.nodes {
		if n.verdict.stops() {
			continue
		}
		for _, d := range n.takes {
			n.reading = n.reading || d.reading
			if !d.dependent && d.verdict.stops() && !d.terminating() && !n.verdict.stops() {
				n.verdict = d.verdict
				n.verdict.detail = "it would take " + d.ref.String() + ": " + d.verdict.detail
				n.verdict.next = nextFor(d)
			}
		}
	}
}

// chain gives the entries of the Applications and ApplicationSets above an app,
// nearest first, for as long as their apps are going.
func (p *planner) chain(app *model.AppRecord) []*model.Entry {
	return remember(&p.memo.chains, app, func() []*model.Entry {
		var chain []*model.Entry
		for at := app; at != nil && p.appRemoved(at); {
			e := p.Inventory.Entries[at.Object]
			if e == nil || slices.Contains(chain, e) {
				break
			}
			chain = append(chain, e)
			if e.App == at.ID {
				at = p.Inventory.Apps[at.Parent]
			} else {
				at = p.Inventory.Apps[e.App]
			}
		}
		return chain
	})
}

// markedApp gives the app that an object's marks name, in the eyes of app's Argo CD.
func (p *planner) markedApp(app *model.AppRecord, marks model.Marks) string {
	if argoCluster := p.Live[app.Home]; argoCluster != nil {
		return argoCluster.Tracking.App(marks)
	}
	return model.Tracking{}.App(marks)
}

// application gives the live Application that syncs an object: its app's own
// or, for a root's object, the one that its marks name. It is nil if there is none.
func (p *planner) application(app *model.AppRecord, marks model.Marks) (*model.Object, model.Knowledge) {
	var a answer
	if !app.IsRoot() {
		a = remember(&p.memo.applications, app, func() answer { return p.applicationAt(app.Object) })
	} else if marked := p.markedApp(app, marks); marked != "" {
		a = p.applicationAt(model.ApplicationRef(app.Home, marked, p.Rules.ArgoNamespace))
	} else {
		return nil, known
	}
	return a.object, a.Knowledge
}

// answer is what a read says of one object.
type answer struct {
	model.Knowledge
	object *model.Object
}

func (p *planner) applicationAt(ref model.Ref) answer {
	if ref.GroupKind != model.KindApplication {
		return answer{Knowledge: known}
	}
	t := p.table(ref.Cluster, model.Full, ref.GroupKind, "")
	if !t.Known {
		return answer{Knowledge: t.Knowledge}
	}
	return answer{known, t.Objects[ref.Namespace][ref.Name]}
}
