package plan

import (
	"cmp"
	"fmt"
	"time"

	"unwind/engine/model"
)

func (p *planner) released(n *node) verdict { return releaseOf(n.entry, "it") }

func releaseOf(e *model.Entry, subject string) verdict {
	r := e.Released
	if r == nil {
		return verdict{}
	}
	verb := "kept"
	if r.Restored {
		verb = "restored"
	}
	return keep(model.ReasonProtected, "%s %s %s on %s", r.By, verb, subject, r.At.UTC().Format(time.DateOnly))
}

// protected keeps what its own marks, or its app's options, say must stay.
func (p *planner) protected(n *node) verdict {
	option, why := p.protection(n.entry, n.live.Policy, n.app)
	if option == model.Confirm {
		n.confirm = fmt.Sprintf("%s has %s", n.ref, why)
	}
	if option == model.Forbid {
		return keep(model.ReasonProtected, "%s", why)
	}
	return verdict{}
}

// protection gives the safer of an object's last declared and live protection,
// and names its cause.
func (p *planner) protection(e *model.Entry, live model.Policy, app *model.AppRecord) (model.Option, string) {
	for _, mark := range []string{live.Keep, e.Policy.Keep} {
		if mark != "" {
			return model.Forbid, mark
		}
	}
	removed := p.appRemoved(app) || e.Exit != nil && e.Exit.WithApp
	liveOptions, liveName := app.LiveOptions.Options, app.Name
	if application, _ := p.application(app, e.Marks); application != nil {
		liveOptions, liveName = application.Detail.App.Spec.Options.Options, model.InstanceName(application.Ref, p.Rules.ArgoNamespace)
	}
	option, why := explainOption(e.Policy.Options, app.Spec.Options.Options, removed, app.Name)
	if liveOption, liveWhy := explainOption(live.Options, liveOptions, removed, liveName); liveOption > option {
		option, why = liveOption, liveWhy
	}
	// Of apps that shared it, the owner is only the one that happened to sync last.
	for _, id := range e.Declarers {
		if other := p.Inventory.Apps[id]; other != nil && id != app.ID {
			// The owner's manifest cannot override their options. A root and the app that syncs it have one manifest.
			readings := []model.Options{e.Policy.Options, live.Options, {}}
			if app.IsRoot() || other.IsRoot() {
				readings = readings[:2]
			}
			for _, own := range readings {
				if theirs, theirWhy := explainOption(own, other.Spec.Options.Options, p.appRemoved(other), other.Name); theirs > option {
					option, why = theirs, theirWhy
				}
			}
		}
	}
	if h := e.Handover; h != nil && h.Protection > option {
		option, why = h.Protection, fmt.Sprintf("the protection that it had in app %s, as app %s never applied it", h.From, app.Name)
	}
	if former := p.formerApplication(e, app); former != nil {
		name := model.InstanceName(former.Ref, p.Rules.ArgoNamespace)
		if theirs, theirWhy := explainOption(live.Options, former.Detail.App.Spec.Options.Options, false, name); theirs > option {
			option, why = theirs, theirWhy
		}
	}
	return option, why
}

func explainOption(own, app model.Options, appRemoved bool, appName string) (model.Option, string) {
	option := own.Under(app, appRemoved)
	if option < model.Confirm {
		return option, ""
	}
	key, set := "Delete", own.Delete
	if own.Under(app, false) == option {
		key, set = "Prune", own.Prune
	}
	why := key + "=false"
	if option == model.Confirm {
		why = key + "=confirm"
	}
	if set == model.Unset {
		why += " in the syncOptions of app " + appName
	}
	return option, why
}

// keptFromAbove lets whatever keeps an Application keep its whole subtree.
func (p *planner) keptFromAbove(n *node) verdict {
	v := p.keptFromOwnApp(n)
	for _, id := range n.entry.Declarers {
		if other := p.Inventory.Apps[id]; other != nil && other != n.app && v.action != model.Keep {
			if theirs := p.keptFromAboveApp(n, other); theirs.action == model.Keep {
				v = theirs
			}
		}
	}
	return v
}

// keptAbove is what an app's Application, and those above it, say of its objects.
type keptAbove struct {
	verdict
	confirm, confirmOfSet string
}

// keptFromOwnApp asks once for all of an app's objects but Applications, which
// can be among those above themselves.
func (p *planner) keptFromOwnApp(n *node) verdict {
	if n.ref.StartsApp() {
		return p.keptFromAboveApp(n, n.app)
	}
	above := remember(&p.memo.above, n.app, func() keptAbove {
		standIn := node{ref: n.ref, entry: n.entry}
		v := p.keptFromAboveApp(&standIn, n.app)
		return keptAbove{v, standIn.confirm, standIn.confirmOfSet}
	})
	n.confirm, n.confirmOfSet = cmp.Or(n.confirm, above.confirm), cmp.Or(n.confirmOfSet, above.confirmOfSet)
	return above.verdict
}

func (p *planner) keptFromAboveApp(n *node, app *model.AppRecord) verdict {
	if !p.appRemoved(app) {
		return verdict{}
	}
	if app.Object.StartsApp() && app.Object != n.ref && len(p.chain(app)) == 0 {
		return p.applicationStays(app.Object)
	}
	for _, above := range p.chain(app) {
		if above == n.entry {
			continue
		}
		if v := p.keptByApplication(n, above); v.stops() {
			return v
		}
	}
	return verdict{}
}

func (p *planner) keptByApplication(n *node, above *model.Entry) verdict {
	if v := releaseOf(above, above.Ref.String()); v.stops() {
		return v
	}
	if parent := p.Inventory.Apps[above.App]; parent != nil {
		if v := p.preservedBySet(n, above); v.stops() {
			return v
		}
		switch option, why := p.protection(above, above.LivePolicy, parent); {
		case option == model.Forbid:
			return keep(model.ReasonProtected, "%s is protected: %s", above.Ref, why)
		case option == model.Confirm && n.confirm == "":
			n.confirm = fmt.Sprintf("%s has %s", above.Ref, why)
		}
	}
	return p.applicationStays(above.Ref)
}

// applicationStays keeps the objects of an Application that is live and not going.
func (p *planner) applicationStays(ref model.Ref) verdict {
	live, knowledge := p.get(ref, model.Metadata)
	switch {
	case !knowledge.Known:
		return cannotTell(knowledge, wait, model.ReasonUnreachable, "whether "+ref.String()+" stays")
	case live == nil || p.nodeOf(live) != nil:
		return verdict{}
	}
	if n := p.byRef[ref]; n != nil && n.verdict.reason == model.ReasonProtected {
		return keep(model.ReasonProtected, "%s is protected: %s", ref, n.verdict.detail)
	}
	return keep(model.ReasonClaimed, "%s stays, and so does what it manages", ref)
}

// keptByDependents passes a dependent's protection or claim up to what would take it.
func (p *planner) keptByDependents(n *node) verdict {
	if n.terminating() {
		return verdict{}
	}
	for _, o := range p.takenWith(n) {
		if v := p.keepsItsOwner(o, n); v.stops() {
			v.detail = fmt.Sprintf("it would take %s: %s", o.Ref, v.detail)
			return v
		}
	}
	return verdict{}
}

// keepsItsOwner judges an object that would go with n without being asked.
func (p *planner) keepsItsOwner(o *model.Object, n *node) verdict {
	if o.Terminating() {
		return verdict{}
	}
	if d := p.byUID[o.UID]; d != nil && !d.dependent {
		if d.kept() {
			return d.verdict
		}
		return verdict{}
	}
	if v := p.wanted(o.Ref, o.UID); v.stops() {
		return v
	}
	if o.Policy.Keep != "" {
		return keep(model.ReasonProtected, "%s", o.Policy.Keep)
	}
	// A Delete= that was copied from the owner means what it means there.
	deleteCounts := p.appRemoved(n.app) || o.Policy.Delete != n.live.Policy.Delete
	option, why := explainOption(o.Policy.Options, model.Options{}, deleteCounts, "")
	if option == model.Confirm && n.confirm == "" {
		n.confirm = fmt.Sprintf("%s has %s", o.Ref, why)
	}
	if option == model.Forbid {
		return keep(model.ReasonProtected, "%s", why)
	}
	return verdict{}
}
