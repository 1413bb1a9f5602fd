package plan

import "unwind/engine/model"

// ownedByWhatStays holds an object that has an owner which stays. Argo CD leaves whatever has an owner
// reference to the garbage collector, so neither a prune nor a cascade would delete it. If that owner is
// its controller, keptByController has kept it already.
func (p *planner) ownedByWhatStays(n *node) verdict {
	if len(n.live.Owners) == 0 || p.hasNoArgoCDToFollow(n) || n.terminating() || p.markedApp(n.app, n.live.Marks) == "" {
		return verdict{}
	}
	for _, owner := range n.live.Owners {
		if owner.Controller {
			continue
		}
		switch g := p.ownerGoes(n.live, owner); {
		case !g.Known:
			return cannotTell(g.Knowledge, hold, model.ReasonConfirm, "whether its owner "+owner.Kind+" "+owner.Name+" stays")
		case !g.goes:
			return hold(model.ReasonConfirm, "%s %s owns it and stays, and Argo CD deletes no object that has an owner", owner.Kind, owner.Name)
		}
	}
	return verdict{}
}
