package engine

import (
	"slices"
	"strings"

	"unwind/engine/model"
)

// selects reports whether a person's selector names an object.
func (e *Engine) selects(s model.Selector, ref model.Ref) bool {
	if s.Name != ref.Name || s.Namespace != "" && ref.Namespace != "" && s.Namespace != ref.Namespace {
		return false
	}
	var api *model.API
	if c := e.fleet.View()[ref.Cluster]; c != nil {
		api = c.API
	}
	return s.MatchesKind(ref.GroupKind, api) && e.isCluster(s.Cluster, ref.Cluster)
}

func (e *Engine) isCluster(name string, id model.ClusterID) bool {
	return name == "" || e.main.inventory.Clusters[name] == id || e.clusterName(id) == name
}

// find gives the one object that a selector names: in the inventory if it is
// there, else in a cluster. Until done, the pass has reads to make.
func (p *pass) find(s model.Selector) (ref model.Ref, done bool, err error) {
	e := p.engine
	var found []model.Ref
	for ref := range p.inventory.Entries {
		if e.selects(s, ref) {
			found = append(found, ref)
		}
	}
	if len(found) > 0 {
		return e.onlyOne(s, found)
	}
	view, failure := e.fleet.View(), ""
	for id, c := range view {
		if c.API == nil || !e.isCluster(s.Cluster, id) {
			continue
		}
		for kind, served := range c.API.Kinds {
			if !s.MatchesKind(kind, c.API) {
				continue
			}
			need := model.Need{Cluster: id, Kind: kind}
			if served.Namespaced {
				need.Namespace = s.Namespace
			}
			if !p.have(need) {
				return ref, false, nil
			}
			t := view.Table(need)
			if t.Failure != "" {
				failure = "; cluster " + c.Name + ": " + t.Failure
			}
			for o := range t.In(need.Namespace) {
				if o.Ref.Name == s.Name {
					found = append(found, o.Ref)
				}
			}
		}
	}
	if len(found) == 0 {
		return ref, true, refuse("%s is neither in the inventory nor in a cluster; check the kind, the name and -n%s", s, failure)
	}
	return e.onlyOne(s, found)
}

// have asks for reads on a waiter's behalf, and reports whether all have answered.
func (p *pass) have(needs ...model.Need) bool {
	for _, need := range needs {
		if !slices.Contains(p.asked, need) {
			p.asked = append(p.asked, need)
		}
	}
	return !p.pending(needs)
}

func (e *Engine) onlyOne(s model.Selector, found []model.Ref) (model.Ref, bool, error) {
	if len(found) == 1 {
		return found[0], true, nil
	}
	slices.SortFunc(found, model.Ref.Compare)
	var choices []string
	for _, ref := range found[:min(len(found), 5)] {
		choices = append(choices, ref.Args()+" --cluster "+model.ShellWord(e.clusterName(ref.Cluster)))
	}
	return model.Ref{}, true, refuse("%s names %d objects; say which: %s", s, len(found), strings.Join(choices, ", or "))
}
