package plan

import (
	"slices"

	"unwind/engine/model"
)

// going says whether an object is on its way out, itself or through its owners.
type going struct {
	model.Knowledge
	goes bool
}

// goes reports whether an object will be deleted once every hold has ended.
func (p *planner) goes(o *model.Object) going {
	if n := p.byUID[o.UID]; n != nil && !n.dependent && !n.stays() {
		return going{known, true}
	}
	if len(o.Owners) == 0 {
		return going{Knowledge: known}
	}
	return remember(&p.memo.goes, o.UID, func() going {
		// Owners that form a cycle keep each other.
		if p.memo.goes == nil {
			p.memo.goes = map[model.UID]going{}
		}
		p.memo.goes[o.UID] = going{Knowledge: known}
		result := going{known, true}
		for _, owner := range o.Owners {
			g := p.ownerGoes(o, owner)
			if g.Known && !g.goes {
				return g
			}
			result.Knowledge = worse(result.Knowledge, g.Knowledge)
		}
		return result
	})
}

// ownerGoes reports whether an owner is going or gone. If that is not known,
// goes is true: what must fear the garbage collector has to assume so.
func (p *planner) ownerGoes(o *model.Object, owner model.Owner) going {
	if n := p.byUID[owner.UID]; n != nil && !n.dependent && !n.stays() {
		return going{known, true}
	}
	live, knowledge := p.owner(o, owner)
	if live == nil {
		return going{knowledge, true}
	}
	return p.goes(live)
}

func (p *planner) owner(o *model.Object, owner model.Owner) (*model.Object, model.Knowledge) {
	ref := o.Ref.Sibling(owner.GroupKind, owner.Name)
	if !p.namespaced(ref.Cluster, ref.GroupKind) {
		ref.Namespace = ""
	}
	if api := p.Live[ref.Cluster].API; api != nil && api.Failed[ref.Group] == "" {
		if _, served := api.Kinds[ref.GroupKind]; !served {
			// The garbage collector, too, leaves alone what it cannot look up.
			return nil, model.Knowledge{Failure: "the cluster does not serve " + ref.GroupKind.String()}
		}
	}
	live, knowledge := p.get(ref, model.Metadata)
	if live != nil && live.UID != owner.UID {
		live = nil
	}
	return live, knowledge
}

// taken lists all that the garbage collector would delete after roots, as far
// as the scope shows. A dependent with an owner that stays survives.
func (p *planner) taken(s *scope, roots ...model.Instance) (objects []*model.Object, pending bool) {
	seen := map[model.UID]bool{}
	for _, root := range roots {
		seen[root.UID] = true
	}
	visit := func(scanned *model.Object, implied bool) {
		if seen[scanned.UID] {
			return
		}
		seen[scanned.UID] = true
		if o := p.current(scanned); o != nil {
			if !implied && !p.lastOwnersGo(o, &pending) {
				return
			}
			objects = append(objects, o)
		}
		roots = append(roots, scanned.Instance())
	}
	for i := 0; i < len(roots); i++ {
		for _, o := range s.owned[roots[i].UID] {
			visit(o, false)
		}
		for _, o := range s.implied[roots[i].Ref] {
			visit(o, true)
		}
	}
	slices.SortFunc(objects, func(a, b *model.Object) int { return a.Ref.Compare(b.Ref) })
	return objects, pending
}

// lastOwnersGo is for an object reached from an owner that goes. With no other
// owner, that settles it.
func (p *planner) lastOwnersGo(o *model.Object, pending *bool) bool {
	if len(o.Owners) <= 1 {
		return len(o.Owners) == 1
	}
	for _, owner := range o.Owners {
		g := p.ownerGoes(o, owner)
		if *pending = *pending || g.Pending(); g.Known && !g.goes {
			return false
		}
	}
	return true
}

// takenWith lists what a node's DELETE would take with it.
func (p *planner) takenWith(n *node) []*model.Object {
	if n.ref.GroupKind == model.KindApplicationSet {
		return nil // It is deleted with Orphan propagation.
	}
	n.scope = p.scopeOf(n.ref.Cluster, n.ref.Namespace)
	objects, pending := p.taken(n.scope, n.live.Instance())
	n.reading = n.reading || pending || n.scope.pending
	return objects
}

// addDependents makes nodes of what goes with the inventory's objects, and of
// what is still there after its owner has gone.
func (p *planner) addDependents() {
	for _, n := range p.nodes {
		if n.live == nil || n.stays() {
			continue
		}
		for _, o := range p.takenWith(n) {
			d := p.dependentNode(o, n)
			n.takes, d.takenBy = append(n.takes, d), append(d.takenBy, n)
		}
	}
	slices.SortFunc(p.formerOwners, func(a, b *model.Entry) int { return a.Ref.Compare(b.Ref) })
	for _, e := range p.formerOwners {
		p.addLingering(e)
	}
}

func (p *planner) addLingering(e *model.Entry) {
	var owner node
	if !p.initNode(&owner, e) {
		return
	}
	for _, taken := range e.Exit.Takes {
		o, knowledge := p.get(taken.Ref, model.Metadata)
		p.out.Reading = p.out.Reading || knowledge.Pending()
		if o == nil || o.UID != taken.UID || p.byUID[o.UID] != nil {
			continue
		}
		if g := p.goes(o); o.Terminating() || g.Known && g.goes {
			p.dependentNode(o, &owner)
		}
	}
}

func (p *planner) dependentNode(o *model.Object, owner *node) *node {
	if n := p.byUID[o.UID]; n != nil {
		return n
	}
	n := &node{ref: o.Ref, live: o, dependent: true, entry: owner.entry, app: owner.app, removal: owner.removal, safety: owner.safety}
	n.vertex.node = n
	p.byUID[o.UID] = n
	p.dependents = append(p.dependents, n)
	return n
}

// lingering reports whether a dependent's deletion has been set in motion.
func (n *node) lingering() bool {
	return n.dependent && (len(n.takenBy) == 0 || n.terminating() && slices.ContainsFunc(n.takenBy, (*node).terminating))
}
