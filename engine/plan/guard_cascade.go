package plan

import (
	"slices"

	"unwind/engine/model"
)

// maxDetaches is how often the finalizer may come back before it counts as one
// that will not come off.
const maxDetaches = 3

// finalizersOf gives Argo CD's finalizers on an Application or ApplicationSet.
// They must be those of the very version that a step would be conditional on.
func (p *planner) finalizersOf(n *node) (model.Finalizers, model.Knowledge) {
	if len(n.live.Finalizers) == 0 {
		return model.Finalizers{}, known
	}
	full, knowledge := p.get(n.ref, model.Full)
	switch {
	case !knowledge.Known:
		return model.Finalizers{}, knowledge
	case full == nil || full.UID != n.live.UID || !slices.Equal(full.Finalizers, n.live.Finalizers):
		return model.Finalizers{}, model.Knowledge{}
	case full.Detail.Set != nil:
		return model.Finalizers{Cascade: full.Detail.Set.Cascade}, known
	case full.Detail.App != nil:
		return full.Detail.App.Finalizers, known
	}
	return model.Finalizers{}, model.Knowledge{Failure: "its body cannot be understood"}
}

func hasHooks(f model.Finalizers) bool { return f.PreDelete || f.PostDelete }

// cascades reports whether deleting an Application lets Argo CD delete its objects.
func cascades(n *node, f model.Finalizers) bool {
	return len(f.Cascade) > 0 && (hasHooks(f) || sticks(n))
}

func sticks(n *node) bool { return n.entry.Exit.Sticky || n.entry.Exit.Detaches >= maxDetaches }

// guardCascades lets an Application whose cascade cannot be switched off go only
// when no guard objects to anything that the cascade would delete.
func (p *planner) guardCascades() {
	for _, n := range p.nodes {
		if !n.ref.StartsApp() || n.live == nil || n.verdict.stops() {
			continue
		}
		f, knowledge := p.finalizersOf(n)
		v := verdict{}
		if !knowledge.Known {
			v = cannotTell(knowledge, wait, model.ReasonUnreachable, "which finalizers it has")
		} else if cascades(n, f) && !n.terminating() {
			v = p.objectionToCascade(n, f)
		}
		if v.reason == model.ReasonReading {
			n.reading = true
		} else if v.stops() && !n.approves(v) {
			n.verdict, n.cascadeOnly = v, knowledge.Known
		}
	}
}

func (p *planner) objectionToCascade(n *node, f model.Finalizers) verdict {
	cause := "it has delete hooks, so Argo CD's cascade must run"
	if !hasHooks(f) {
		cause = "its cascade finalizer will not come off (" + p.whoPutsItBack(n) + ")"
	}
	var l loss
	apps := []*model.AppRecord{p.Inventory.Apps[model.ChildID(n.ref)]}
	for _, app := range p.Inventory.Apps {
		if app != apps[0] && slices.Contains(p.chain(app), n.entry) {
			apps = append(apps, app)
		}
	}
	for _, below := range p.nodes {
		if below == n || !slices.Contains(apps, below.app) || below.terminating() {
			continue
		}
		l.pending = l.pending || below.reading
		switch {
		case !below.verdict.stops() || below.verdict.reason == model.ReasonOrphan:
		case below.verdict.action == model.Wait || below.live == nil:
			v := below.verdict
			v.detail = cause + ", and would take " + below.ref.String() + ": " + v.detail
			return v
		default:
			l.add(below.live, string(below.verdict.reason))
		}
	}
	for _, app := range apps {
		p.addMarked(&l, n, app)
	}
	return l.verdict(cause + ", and would take")
}

// addMarked adds what carries an app's mark and is not the app's to lose. Argo
// CD's cascade takes copies of a mark too, and what has moved to another app.
func (p *planner) addMarked(l *loss, n *node, app *model.AppRecord) {
	if app == nil {
		l.blind = append(l.blind, "unwind has never read this app")
		return
	}
	if app.Set != nil {
		return
	}
	if app.Cluster == "" {
		l.blind = append(l.blind, "app "+app.Name+" deploys to a cluster that is not ours")
		return
	}
	s := p.scopeOf(app.Cluster, "")
	n.scans = append(n.scans, s)
	l.pending = l.pending || s.pending
	l.blind = append(l.blind, s.failed...)
	for _, scanned := range s.objects {
		marks := scanned.Marks
		marks.Copied = false
		if len(scanned.Owners) > 0 || p.markedApp(app, marks) != app.Name {
			continue
		}
		o := p.current(scanned)
		if o != nil && !o.Terminating() && o.Policy.Hook == model.NoHook && p.nodeOf(o) == nil && !slices.Contains(l.uids, o.UID) {
			l.add(o, "it has the mark of app "+app.Name)
		}
	}
}
