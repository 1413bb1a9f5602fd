package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"unwind/engine/config"
	"unwind/engine/doctor"
	"unwind/engine/model"
	"unwind/kube"
	"unwind/store"
)

// Plan implements Service.
func (e *Engine) Plan(ctx context.Context, req model.PlanRequest) (report model.Report, err error) {
	preview, err := previewOf(e.config, req.Source, req.Rev)
	if err != nil {
		return report, err
	}
	var answer model.Report
	err = e.probe(ctx, preview, func(p *pass) (bool, error) {
		answer = p.report()
		if len(e.main.inventory.Apps) == 0 && len(e.config.Sources) > 0 {
			answer.Warnings = append(answer.Warnings, "the inventory is empty, so nothing can be shown to have left Git; `unwind run --once` fills it")
		}
		return true, nil
	})
	if err != nil {
		return report, err
	}
	return answer, nil
}

// previewOf makes rev stand in for the branch of a source. It is nil for no rev.
func previewOf(cfg *config.Config, source, rev string) (*model.Preview, error) {
	if rev == "" {
		return nil, nil
	}
	at := slices.IndexFunc(cfg.Sources, func(s config.Source) bool { return source == "" || s.Name == source })
	if at < 0 {
		return nil, refuse("the config has no source %q to preview", source)
	}
	first := cfg.Sources[at].Sources[0]
	return &model.Preview{RepoURL: first.RepoURL, Branch: first.Revision, Revision: rev}, nil
}

// History implements Service.
func (e *Engine) History(ctx context.Context, since time.Time) (model.History, error) {
	history := model.History{Items: []model.Item{}, Events: []model.Event{}}
	var events []model.Event
	if err := e.readStore(func(s *store.Store) (err error) { events, err = s.Journal(since); return err }); err != nil {
		return history, err
	}
	names := map[model.ClusterID]string{}
	for _, event := range events {
		names[event.Ref.Cluster] = ""
	}
	if err := e.call(ctx, func() error {
		for id := range names {
			names[id] = e.clusterName(id)
		}
		return nil
	}); err != nil {
		return history, err
	}
	for _, event := range events {
		switch event.Type {
		case model.EventIntent:
		case model.EventDeleted:
			item := model.NewItem(event.Ref, names[event.Ref.Cluster])
			item.App, item.ID, item.UID, item.Commit, item.Time = event.App, event.Removal, event.UID, event.Commit, event.Time
			item.Action, item.Reason, item.Detail = model.Deleted, cmp.Or(model.Reason(event.Detail), model.ReasonRemoved), "deleted by unwind"
			history.Items = append(history.Items, item)
		default:
			history.Events = append(history.Events, event)
		}
	}
	return history, nil
}

// Doctor implements Service.
func (e *Engine) Doctor(ctx context.Context) (model.Diagnosis, error) {
	var in doctor.Input
	err := e.probe(ctx, nil, func(p *pass) (bool, error) {
		clients := map[model.ClusterID]*kube.Client{}
		for id := range e.fleet.View() {
			clients[id] = e.fleet.Client(id)
		}
		in = doctor.Input{
			Config: e.config, Report: p.report(), Tree: p.tree, Inventory: p.inventory, Live: snapshot(e.fleet.View()), Router: e.fleet.Router(),
			Client: func(id model.ClusterID) *kube.Client { return clients[id] },
		}
		return true, nil
	})
	if err != nil {
		return model.Diagnosis{}, err
	}
	e.progress("Checking")
	return doctor.Run(ctx, in), nil
}

// snapshot copies the view, so that it can be read off the loop.
func snapshot(view model.Live) model.Live {
	copied := model.Live{}
	for id, c := range view {
		cluster := *c
		cluster.Tables, cluster.Scans = map[model.Need]*model.Table{}, maps.Clone(c.Scans)
		for need, t := range c.Tables {
			table := &model.Table{Knowledge: t.Knowledge, Objects: map[string]map[string]*model.Object{}}
			for namespace, byName := range t.Objects {
				table.Objects[namespace] = maps.Clone(byName)
			}
			cluster.Tables[need] = table
		}
		copied[id] = &cluster
	}
	return copied
}

// Root is an Application that no other Application or set manages.
type Root struct {
	Name string
	Spec model.AppSpec
	// Cluster is empty if its destination is not the cluster that it is in.
	Cluster string
}

// Roots lists the root Applications of the config's first cluster.
func Roots(ctx context.Context, cfg *config.Config) (roots []Root, err error) {
	bare := *cfg
	bare.Sources = nil
	e, err := Open(ctx, &bare, Options{NoState: true})
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, e.Close()) }()
	var found []Root
	err = e.probe(ctx, nil, func(*pass) (bool, error) {
		home := e.fleet.Router().Named("")
		t := e.fleet.View().Table(model.Need{Cluster: home.ID, Depth: model.Full, Kind: model.KindApplication})
		if !t.Known {
			return true, refuse("cluster %s: %s", home.Name, cmp.Or(home.Failure, t.Failure))
		}
		tracking := e.fleet.View()[home.ID].Tracking
		for o := range t.In("") {
			name := model.InstanceName(o.Ref, cfg.ArgoCD.Namespace)
			parent := model.ApplicationRef(home.ID, tracking.App(o.Marks), cfg.ArgoCD.Namespace)
			if len(o.Owners) > 0 || parent != o.Ref && t.Objects[parent.Namespace][parent.Name] != nil || o.Detail.App.Invalid != "" {
				continue
			}
			root := Root{Name: name, Spec: o.Detail.App.Spec}
			if e.fleet.Router().Route(home.ID, root.Spec.Destination).ID == home.ID {
				root.Cluster = home.Name
			}
			found = append(found, root)
		}
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b Root) int { return cmp.Compare(a.Name, b.Name) })
	return found, nil
}
