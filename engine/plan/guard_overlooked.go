package plan

import (
	"cmp"
	"slices"

	"unwind/engine/model"
)

// overlookedBySync waits while the sync that stands for Argo CD's agreement did not consider a dropped object, and
// no other would follow by itself. A sync does not see what the project forbids, or what Argo CD's cache still lacks.
func (p *planner) overlookedBySync(n *node) verdict {
	if p.hasNoArgoCDToFollow(n) || n.terminating() {
		return verdict{}
	}
	// If Applications cannot be read, stillWanted says so.
	application, _ := p.application(n.app, n.entry.Marks)
	former := p.formerApplication(n.entry, n.app)
	if application = cmp.Or(former, application); application == nil || former == nil && p.appRemoved(n.app) {
		return verdict{}
	}
	live := application.Detail.App
	if !live.SyncListsTasks || syncsAgainByItself(live) || !p.isTrackedBy(application, n) {
		return verdict{}
	}
	if listed := p.listing(application, n.ref); listed.Prunable && !listed.Overlooked {
		return verdict{}
	}
	v := wait(model.ReasonArgoBehind, "%s did not see it during its last sync, as happens while the project forbids an object, "+
		"so Argo CD would not prune it before its next sync", application.Ref)
	v.next = syncCommand(application.Ref)
	return v
}

// syncsAgainByItself reports whether an Application that is out of sync would be synced now.
// Without self-heal, Argo CD syncs only once for each revision and each version of the sources.
func syncsAgainByItself(live *model.LiveApp) bool {
	return live.Spec.Automated && (live.Spec.SelfHeal || !slices.Equal(live.Synced, live.Compared) || !sameSources(live.SyncedSources, live.Spec.Sources))
}

// isTrackedBy reports whether an Application would list an object as requiring pruning. It does not list
// a hook, one that has no mark, such as a CRD, one that has an owner, or one in a cluster that it has left.
func (p *planner) isTrackedBy(application *model.Object, n *node) bool {
	return p.markedApp(n.app, n.live.Marks) == model.InstanceName(application.Ref, p.Rules.ArgoNamespace) && len(n.live.Owners) == 0 &&
		n.live.Policy.Hook == model.NoHook && n.ref.Cluster == p.Router.Route(application.Ref.Cluster, application.Detail.App.Spec.Destination).ID
}
