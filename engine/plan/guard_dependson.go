package plan

import (
	"unwind/engine/model"
)

// neededByName holds what an object that stays names in depends-on. One that is
// being removed goes first.
func (p *planner) neededByName(n *node) verdict {
	var names []string
	for _, ref := range p.Tree.Dependers[n.ref] {
		names = append(names, ref.String())
	}
	for _, scanned := range p.dependersIn(n.ref.Cluster)[n.ref] {
		o := p.current(scanned)
		if o == nil || o.UID == n.live.UID {
			continue
		}
		if first := p.nodeOf(o); first != nil {
			p.link(ruleDependsOn, first, n)
		} else if len(o.Owners) == 0 {
			// An owned object only has a copy of its owner's annotation.
			names = append(names, o.Ref.String())
		}
	}
	return neededBy("what stays names it in depends-on", names)
}

// dependersIn indexes the depends-on of every object that is watched or scanned.
func (p *planner) dependersIn(cluster model.ClusterID) map[model.Ref][]*model.Object {
	return remember(&p.memo.dependers, cluster, func() map[model.Ref][]*model.Object {
		dependers := map[model.Ref][]*model.Object{}
		seen := map[model.UID]bool{}
		add := func(o *model.Object) {
			if o.Links == nil || len(o.Links.DependsOn) == 0 || seen[o.UID] {
				return
			}
			seen[o.UID] = true
			for _, target := range o.Links.DependsOn {
				dependers[target] = append(dependers[target], o)
			}
		}
		for need, t := range p.Live[cluster].Tables {
			if need.Depth == model.Metadata && t.Known {
				for o := range t.In("") {
					add(o)
				}
			}
		}
		for need, s := range p.memo.scopes {
			if need.Cluster == cluster {
				for _, o := range s.objects {
					add(o)
				}
			}
		}
		return dependers
	})
}
