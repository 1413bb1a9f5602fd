package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"unwind/engine/apps"
	"unwind/engine/model"
)

var argoKinds = []model.GroupKind{model.KindApplication, model.KindApplicationSet, model.KindAppProject}

// reads is what a pass keeps watched, apart from what its plan asks for.
type reads struct {
	// kinds gives, for each kind that is declared or in the inventory, its namespaces.
	kinds map[model.Need]map[string]bool
	// homes are the clusters, besides the sources', in which Applications are declared.
	homes map[model.ClusterID]bool
	// unlisted are the clusters of apps whose objects only a scan can find.
	unlisted map[model.ClusterID]bool
	// answered has the reads that tracking has seen answered.
	answered map[string]bool
	// asked are a waiter's own needs.
	asked []model.Need
}

// noteKinds works out the reads that a tree and the inventory call for.
func (p *pass) noteKinds(tree *model.Tree) {
	p.kinds, p.homes, p.unlisted = map[model.Need]map[string]bool{}, map[model.ClusterID]bool{}, map[model.ClusterID]bool{}
	note := func(ref model.Ref) {
		need := model.Need{Cluster: ref.Cluster, Kind: ref.GroupKind}
		namespaces := p.kinds[need]
		if namespaces == nil {
			namespaces = map[string]bool{}
			p.kinds[need] = namespaces
		}
		namespaces[ref.Namespace] = true
		if ref.StartsApp() {
			p.homes[ref.Cluster] = true
		}
	}
	for ref := range p.inventory.Entries {
		note(ref)
	}
	if tree == nil {
		return
	}
	for _, app := range tree.Order {
		var last model.Ref
		for i := range app.Objects {
			if ref := app.Objects[i].Ref; ref.GroupKind != last.GroupKind || ref.Namespace != last.Namespace || ref.Cluster != last.Cluster {
				note(ref)
				last = ref
			}
		}
		if app.State != model.Observed || app.Set != nil {
			continue
		}
		if o, _ := p.engine.fleet.View().Get(app.Object, model.Full); o == nil || o.Detail.App.SyncStatus == "" && len(o.Detail.App.Resources) == 0 {
			p.unlisted[app.Cluster] = true
		}
	}
}

// sourceHomes are the clusters that sources name, or the first if there is no source.
func (e *Engine) sourceHomes() []model.ClusterID {
	names := []string{""}
	if len(e.config.Sources) > 0 {
		names = nil
	}
	for _, source := range e.config.Sources {
		names = append(names, source.Cluster)
	}
	var ids []model.ClusterID
	for _, name := range names {
		if id := e.fleet.Router().Named(name).ID; id != "" && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// noSourceCanStart reports whether every source still waits for its cluster's first answers.
func (e *Engine) noSourceCanStart() bool {
	for _, source := range e.config.Sources {
		route := e.fleet.Router().Named(source.Cluster)
		connecting := route.ID == "" && e.fleet.Connecting()
		if !connecting && (route.ID == "" || !e.main.pending(argoNeeds(route.ID))) {
			return false
		}
	}
	return len(e.config.Sources) > 0
}

func (p *pass) homeIDs() []model.ClusterID {
	ids := slices.AppendSeq(p.engine.sourceHomes(), maps.Keys(p.homes))
	slices.Sort(ids)
	return slices.Compact(ids)
}

func argoNeeds(cluster model.ClusterID) []model.Need {
	needs := []model.Need{{Cluster: cluster, Depth: model.Settings}}
	for _, kind := range argoKinds {
		needs = append(needs, model.Need{Cluster: cluster, Depth: model.Full, Kind: kind})
	}
	return needs
}

func (p *pass) homeNeeds() []model.Need {
	var needs []model.Need
	for _, id := range p.homeIDs() {
		needs = append(needs, argoNeeds(id)...)
	}
	return needs
}

// baseNeeds are the reads that tracking depends on. A kind is watched in the
// whole cluster or, where RBAC forbids that, in its namespaces.
func (p *pass) baseNeeds() []model.Need {
	needs := p.homeNeeds()
	view := p.engine.fleet.View()
	for need, namespaces := range p.kinds {
		needs = append(needs, need)
		if !view.Table(need).Forbidden {
			continue
		}
		for namespace := range namespaces {
			if need.Namespace = namespace; namespace != "" {
				needs = append(needs, need)
			}
		}
	}
	for id := range p.unlisted {
		needs = append(needs, model.Need{Cluster: id, Depth: model.Everything, Namespace: model.Unowned})
	}
	return needs
}

func (p *pass) needs() []model.Need {
	needs := append(p.baseNeeds(), p.asked...)
	if p.shown != nil {
		needs = append(needs, p.shown.Needs...)
	}
	if p.converger != nil {
		needs = append(needs, p.converger.Needs(p.shape)...)
	}
	return needs
}

func knowledgeOf(view model.Live, need model.Need) model.Knowledge {
	c := view[need.Cluster]
	switch {
	case need.Depth == model.Metadata || need.Depth == model.Full || c == nil || c.Failure != "":
		return view.Table(need).Knowledge
	case need.Depth == model.Settings:
		return c.Settings
	}
	return model.Knowledge{Known: c.Scan(need.Namespace) != nil}
}

func (p *pass) pending(needs []model.Need) bool {
	view := p.engine.fleet.View()
	return slices.ContainsFunc(needs, func(need model.Need) bool { return knowledgeOf(view, need).Pending() })
}

func (p *pass) awaitingReads() bool {
	return p.pending(p.baseNeeds()) || p.pending(p.asked) || p.engine.fleet.Connecting()
}

// noteAnswers reports whether a read that tracking depends on has answered, or
// changed its meaning, since tracking last looked at everything.
func (p *pass) noteAnswers() (news bool) {
	view := p.engine.fleet.View()
	answered := make(map[string]bool, len(p.answered))
	for _, need := range p.baseNeeds() {
		if need.Depth == model.Everything || !knowledgeOf(view, need).Known {
			continue
		}
		key := fmt.Sprint(need)
		if _, served := view[need.Cluster].API.Lookup(need.Kind); need.Depth == model.Settings {
			key += fmt.Sprint(view[need.Cluster].Tracking)
		} else if !served {
			key += " unserved"
		}
		answered[key], news = true, news || !p.answered[key]
	}
	p.answered = answered
	return news
}

// snapshotHome copies what a look needs of one Argo CD, since it runs off the loop.
func (p *pass) snapshotHome(id model.ClusterID) apps.Home {
	view := p.engine.fleet.View()
	home := apps.Home{Knowledge: model.Knowledge{Known: true}, Objects: map[model.Ref]*model.Object{}, Marked: map[string][]model.Ref{}}
	for _, need := range argoNeeds(id) {
		if k := knowledgeOf(view, need); !k.Known {
			return apps.Home{Knowledge: k}
		}
		if need.Depth == model.Full {
			for o := range view.Table(need).In("") {
				home.Objects[o.Ref] = o
			}
		}
	}
	crd, _ := view.Get(model.Ref{Cluster: id, GroupKind: model.KindCRD, Name: "applications." + model.KindApplication.Group}, model.Metadata)
	home.Steady = crd != nil && !crd.Terminating()
	for cluster := range p.unlisted {
		if p.polling && p.tree != nil && time.Since(p.lookEnded) >= p.engine.config.Interval {
			p.engine.fleet.Rescan(cluster, model.Unowned, p.lookEnded)
		}
		for o := range view.Everything(cluster) {
			if app := view[id].Tracking.App(o.Marks); app != "" && len(o.Owners) == 0 && o.Ref.GroupKind != model.KindEndpoints {
				home.Marked[app] = append(home.Marked[app], o.Ref)
			}
		}
	}
	return home
}
