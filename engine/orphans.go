package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"unwind/engine/facts"
	"unwind/engine/model"
	"unwind/engine/orphans"
	"unwind/kube"
)

// scanForOrphans has every cluster scanned since a time, and gives the orphans
// that the inventory lacks once that is done.
func (p *pass) scanForOrphans(since time.Time) (items []model.Item, warnings []string, done bool, err error) {
	e := p.engine
	view := e.fleet.View()
	p.asked, done = nil, true
	for id, c := range view {
		if c.Failure != "" {
			continue
		}
		p.asked = append(append(p.asked, argoNeeds(id)...), model.Need{Cluster: id, Depth: model.Everything, Namespace: model.Unowned})
		if scan := c.Scan(model.Unowned); scan == nil || scan.Started.Before(since) {
			e.fleet.Rescan(id, model.Unowned, since)
			done = false
		}
	}
	if !done || p.pending(p.asked) {
		return nil, nil, false, nil
	}
	homes := e.sourceHomes()
	for id, c := range view {
		applications := view.Table(model.Need{Cluster: id, Depth: model.Full, Kind: model.KindApplication})
		if !applications.Known && (c.Failure == "" && !c.Scoped || slices.Contains(homes, id)) {
			return nil, nil, true, fmt.Errorf("cluster %s: without its Applications nothing can be called an orphan: %s", c.Name, applications.Failure)
		}
		warnings = append(warnings, scanWarnings(c, slices.Contains(homes, id))...)
	}
	slices.Sort(warnings)
	items = orphans.Find(orphans.Input{
		ArgoNamespace: e.rules.ArgoNamespace, Inventory: p.inventory, Tree: p.tree, Live: view, Router: e.fleet.Router(), Homes: homes,
	})
	e.feed.ghosts = len(items)
	return items, warnings, true, nil
}

func scanWarnings(c *model.Cluster, isHome bool) (warnings []string) {
	if c.Failure != "" {
		return nil
	}
	if _, served := c.API.Lookup(model.KindApplication); isHome && !served {
		warnings = append(warnings, fmt.Sprintf("cluster %s has no Application CRD; if an Argo CD elsewhere deploys to it, these are not orphans", c.Name))
	}
	var failed []string
	for kind, t := range c.Scan(model.Unowned).Tables {
		if !t.Known {
			failed = append(failed, kind.String())
		}
	}
	for group := range c.Scan(model.Unowned).Unavailable {
		failed = append(failed, group)
	}
	if slices.Sort(failed); len(failed) > 0 {
		warnings = append(warnings, fmt.Sprintf("cluster %s: %d kinds or groups could not be listed, such as %s", c.Name, len(failed), failed[0]))
	}
	return warnings
}

// countOrphans keeps the daemon's count current. It asks nothing of a pass until
// the scan is in, so that it neither copies the inventory nor delays an act.
func (e *Engine) countOrphans() {
	if e.schedule.counting.IsZero() || !e.main.settled() {
		return
	}
	asked := e.main.asked
	_, _, done, err := e.main.scanForOrphans(e.schedule.counting)
	e.chores, e.main.asked = e.main.asked, asked
	if err != nil {
		e.log.Warn("scanning for orphans failed", "error", err)
	}
	if done {
		e.schedule.counting, e.chores = time.Time{}, nil
	}
}

// Orphans implements Service.
func (e *Engine) Orphans(ctx context.Context) (report model.Report, err error) {
	since := time.Now()
	var search []removalSearch
	var reader model.Reader
	clients := map[model.ClusterID]*kube.Client{}
	err = e.probe(ctx, nil, func(p *pass) (bool, error) {
		found, warnings, done, err := p.scanForOrphans(since)
		if !done || err != nil {
			return done, err
		}
		report = p.report()
		report.Items = append(slices.DeleteFunc(report.Items, func(item model.Item) bool { return item.Reason != model.ReasonOrphan }), found...)
		report.Removals, report.Warnings = nil, append(report.Warnings, warnings...)
		for id := range e.fleet.View() {
			clients[id] = e.fleet.Client(id)
		}
		search, reader = p.searches(found), p.reader
		return true, nil
	})
	if err != nil {
		return model.Report{}, err
	}
	e.progress("Looking at what the orphans hold")
	report.Warnings = append(report.Warnings, addFootprints(ctx, report.Items, clients)...)
	e.progress("Searching Git history")
	report.Warnings = append(report.Warnings, addRemovalCommits(ctx, report.Items, reader, search)...)
	return report, nil
}

// addFootprints reads each kind that can hold something once for each namespace.
func addFootprints(ctx context.Context, items []model.Item, clients map[model.ClusterID]*kube.Client) (warnings []string) {
	lists := map[model.Need]map[model.UID]*model.Item{}
	for i := range items {
		ref := items[i].Ref
		if !ref.IsWorkload() && ref.GroupKind != model.KindPVC && ref.GroupKind != model.KindPV && ref.GroupKind != model.KindService {
			continue
		}
		need := model.Need{Cluster: ref.Cluster, Kind: ref.GroupKind, Namespace: ref.Namespace}
		if lists[need] == nil {
			lists[need] = map[model.UID]*model.Item{}
		}
		lists[need][items[i].UID] = &items[i]
	}
	for need, wanted := range lists {
		if clients[need.Cluster] == nil {
			continue
		}
		err := clients[need.Cluster].List(ctx, need.Kind, need.Namespace, func(meta model.Meta, body []byte) error {
			if item := wanted[meta.UID]; item != nil {
				if holds := facts.Footprint(need.Kind, body); holds != (model.Footprint{}) {
					item.Holds = &holds
				}
			}
			return nil
		})
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("what the orphans of kind %s hold is unknown: %v", need.Kind, err))
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}
