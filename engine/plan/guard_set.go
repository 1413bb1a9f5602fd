package plan

import (
	"fmt"
	"slices"

	"unwind/engine/model"
)

// setOf gives the record of the ApplicationSet that an entry belongs to, or nil.
func (p *planner) setOf(e *model.Entry) *model.AppRecord {
	if app := p.Inventory.Apps[e.App]; app != nil && app.Set != nil {
		return app
	}
	return nil
}

// retirementOf gives the proof that a set which stays no longer generates an Application.
func (p *planner) retirementOf(e *model.Entry) (retirement model.Retirement, retired bool) {
	if set := p.Tree.Apps[e.App]; set != nil {
		retirement, retired = set.Retired[e.Ref]
	}
	return retirement, retired
}

// stoppedGenerating reports whether an Application had left a set at the set's last good read. set may be nil.
func stoppedGenerating(set *model.AppRecord, application model.Ref) bool {
	return set != nil && set.Generation != nil && set.Generation.Apps[application.Name].Left
}

// hasLeftItsSet reports whether an owner is the set that no longer generates this
// Application. The owner reference outlasts that, and is then no claim.
func (p *planner) hasLeftItsSet(n *node, owner model.Owner) bool {
	set := p.setOf(n.entry)
	if !stoppedGenerating(set, n.ref) {
		return false
	}
	return n.ref.Sibling(owner.GroupKind, owner.Name) == set.Object
}

// keptBySet keeps the Applications of a removed set that Argo CD would have spared.
func (p *planner) keptBySet(n *node) verdict {
	if v := p.sparedBySet(n.entry); v.stops() {
		return v
	}
	// Argo CD prunes in the foreground, which even without the finalizer gives the set's
	// controller time to save some of the apps from the garbage collector.
	if set := p.setOf(n.entry); set != nil && !set.Set.Prune && p.appRemoved(set) && n.confirmOfSet == "" && !p.deletesApps(set) {
		n.confirmOfSet = fmt.Sprintf("%s has a policy that deletes no app, and is not marked unwind.dev/prune, so Argo CD might keep its apps", set.Object)
	}
	return verdict{}
}

// deletesApps reports whether a set's policy lets its controller delete Applications.
func (p *planner) deletesApps(set *model.AppRecord) bool {
	argoCluster := p.Live[set.Home]
	return argoCluster == nil || argoCluster.SetController.PolicyOf(set.Set).Deletes()
}

func (p *planner) sparedBySet(application *model.Entry) verdict {
	set := p.setOf(application)
	if set == nil || set.Set.Prune || !p.appRemoved(set) {
		return verdict{}
	}
	// One that had left the set before is a removal of its own, which a person confirms.
	if stoppedGenerating(set, application.Ref) {
		return verdict{}
	}
	keeps := set.KeepsApps
	if live, _ := p.get(set.Object, model.Full); live != nil && live.Detail.Set != nil {
		keeps = keeps || p.Live[set.Home].SetController.KeepsApps(live.Detail.Set)
	}
	if !keeps {
		return verdict{}
	}
	return keep(model.ReasonProtected, "%s has the resources finalizer and a policy that deletes no app, so its apps outlive it", set.Object)
}

// preservedBySet judges an object below a generated Application.
func (p *planner) preservedBySet(n *node, application *model.Entry) verdict {
	switch set := p.setOf(application); {
	case set == nil:
		return verdict{}
	case set.Set.Preserves():
		return keep(model.ReasonProtected, "%s sets preserveResourcesOnDeletion, and is not marked unwind.dev/prune", set.Object)
	case set.Set.PreserveResources && n.confirmOfSet == "" && application.Exit != nil:
		// Marking a set must not delete what it has been preserving until now.
		if removal := p.Inventory.Removals[application.Exit.Removal]; removal != nil && removal.At.Before(set.PrunedSince) {
			n.confirmOfSet = fmt.Sprintf("%s left %s while that preserved its resources, before unwind was told to prune them", application.Ref, set.Object)
		}
	}
	return p.sparedBySet(application)
}

// strandsApplications holds a set that owns an Application which is not in the inventory. A set is deleted without its
// dependents, so that Application would go on syncing, and nothing would say any longer where it came from.
func (p *planner) strandsApplications(n *node) verdict {
	if n.ref.GroupKind != model.KindApplicationSet || n.terminating() {
		return verdict{}
	}
	var stranded []string
	knowledge := known
	for application := range p.each(&knowledge, n.ref.Cluster, model.Full, "", model.KindApplication) {
		owned := slices.ContainsFunc(application.Owners, func(owner model.Owner) bool { return owner.UID == n.live.UID })
		if owned && !application.Terminating() && p.Inventory.Entries[application.Ref] == nil {
			stranded = append(stranded, application.Ref.String())
		}
	}
	// If Applications cannot be read, stillWanted says so.
	if slices.Sort(stranded); len(stranded) == 0 {
		return verdict{}
	}
	return hold(model.ReasonConfirm, "it owns %s, which unwind never saw it generate and would leave running; "+
		"to remove that too, revert the commit, run `unwind sync`, and remove the set again", listed(stranded))
}

// setBehind waits until the controller of a set that stays agrees that an app has left it.
func (p *planner) setBehind(n *node) verdict {
	if v := p.controllerBehind(n, n.entry); v.stops() {
		return v
	}
	for _, above := range p.chain(n.app) {
		if v := p.controllerBehind(n, above); v.stops() {
			return v
		}
	}
	return verdict{}
}

func (p *planner) controllerBehind(n *node, application *model.Entry) verdict {
	retirement, retired := p.retirementOf(application)
	if !retired {
		return p.controllerUnasked(application)
	}
	live, knowledge := p.get(application.Ref, model.Full)
	if !knowledge.Known {
		return cannotTell(knowledge, wait, model.ReasonArgoBehind, "whether "+application.Ref.String()+" is still generated")
	}
	set := p.Tree.Apps[application.App]
	if live != nil && len(live.Detail.App.Cascade) > 0 && p.Live[set.Home].SetController.PolicyOf(set.Set).Deletes() {
		p.warnOfCascade(n, set)
	}
	switch {
	case p.Preview:
	case retirement.Behind != "":
		v := wait(model.ReasonArgoBehind, "%s", retirement.Behind)
		v.next = "kubectl annotate " + set.Object.Args() + " argocd.argoproj.io/application-set-refresh=true"
		return v
	case live != nil && !live.Terminating():
		return p.generatorBehind(set, application, live)
	}
	return verdict{}
}

// controllerUnasked waits while a set that an app has left cannot be read, since only a read of the set
// shows whether its controller agrees. Whoever approves the wait for Git has not waived that.
func (p *planner) controllerUnasked(application *model.Entry) verdict {
	set := p.setOf(application)
	if p.Preview || !stoppedGenerating(set, application.Ref) || set.Fate != model.Frozen || p.appRemoved(set) {
		return verdict{}
	}
	return wait(model.ReasonArgoBehind, "cannot tell whether the controller of %s agrees: %s", set.Object, p.whyUnread(set.ID))
}

// warnOfCascade says that no wait or hold can be relied on.
func (p *planner) warnOfCascade(n *node, set *model.App) {
	const note = "unwind cannot guard this: Argo CD's cascade deletes it as soon as the set drops its Application"
	if !slices.Contains(n.notes, note) {
		n.notes = append(n.notes, note)
	}
	warning := fmt.Sprintf("unwind cannot guard the apps that leave %s: Argo CD deletes them and their objects at once, whatever this plan says; "+
		"`unwind doctor` gives the lines to change", set.Object)
	if !slices.Contains(p.out.Warnings, warning) {
		p.out.Warnings = append(p.out.Warnings, warning)
	}
}
