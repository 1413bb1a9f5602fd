package plan

import (
	"fmt"
	"slices"

	"unwind/engine/model"
)

// rescueDeletedByHand frees the objects of an Application that a person deleted
// and whose foreground cascade hangs. It touches only what is already
// terminating, so it starts no deletion and needs no proof.
func (p *planner) rescueDeletedByHand() {
	for _, c := range p.Live {
		t := p.Live.Table(model.Need{Cluster: c.ID, Depth: model.Full, Kind: model.KindApplication})
		if !t.Known {
			continue
		}
		for application := range t.In("") {
			if !application.Terminating() || p.nodeOf(application) != nil || !p.runsHere(application) {
				continue
			}
			safety := p.Rules.Safety
			if app := p.Inventory.Apps[model.ChildID(application.Ref)]; app != nil {
				safety = p.Rules.For(app.Source)
			}
			if at := application.Deleted.Add(safety.StuckAfter); p.Now.Before(at) {
				p.wakeAt(at)
				continue
			}
			p.out.Warnings = append(p.out.Warnings, fmt.Sprintf("%s is stuck terminating: see `unwind why %s`", application.Ref, application.Ref.Args()))
			p.rescueObjectsOf(application, c.Tracking)
		}
	}
	slices.Sort(p.out.Warnings)
}

func (p *planner) rescueObjectsOf(application *model.Object, tracking model.Tracking) {
	live := application.Detail.App
	cluster := p.Router.Route(application.Ref.Cluster, live.Spec.Destination).ID
	if cluster == "" {
		return
	}
	name := model.InstanceName(application.Ref, p.Rules.ArgoNamespace)
	var refs []model.Ref
	for _, resource := range live.Resources {
		resource.Ref.Cluster = cluster
		refs = append(refs, resource.Ref)
	}
	if app := p.Tree.Apps[model.ChildID(application.Ref)]; app != nil {
		for i := range app.Objects {
			refs = append(refs, app.Objects[i].Ref)
		}
	}
	if len(refs) == 0 {
		s := p.scopeOf(cluster, "")
		p.out.Reading = p.out.Reading || s.pending
		for _, o := range s.objects {
			if tracking.App(o.Marks) == name {
				refs = append(refs, o.Ref)
			}
		}
	}
	for _, ref := range refs {
		o, knowledge := p.get(ref, model.Metadata)
		p.out.Reading = p.out.Reading || knowledge.Pending()
		if o == nil || !o.Terminating() || !slices.Contains(o.Finalizers, foregroundFinalizer) || tracking.App(o.Marks) != name {
			continue
		}
		if _, issued := p.out.Allowed[o.UID]; !issued {
			p.issue(model.Step{Op: model.OpRescue, Ref: o.Ref, UID: o.UID, Version: o.Version})
		}
	}
}
