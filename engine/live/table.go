package live

import (
	"context"
	"time"

	"unwind/engine/model"
	"unwind/kube"
)

// narrowLimit is how many namespaces get tables of their own for one kind. The
// bigger the cluster, the more a table for all of it costs.
func (c *cluster) narrowLimit() int {
	const least, most, objectsPerTable = 3, 32, 1000
	objects := 0
	for _, t := range c.tables {
		for _, byName := range t.Objects {
			objects += len(byName)
		}
	}
	return min(max(objects/objectsPerTable, least), most)
}

// table is a model.Table and the watches behind it.
type table struct {
	model.Table
	lease
	served model.APIKind
	stop   context.CancelFunc
	// parts has one entry for each watch, by namespace.
	parts  map[string]model.Knowledge
	listed bool
}

func (c *cluster) reconcileTables() {
	wanted := c.wantedTables()
	for need, t := range c.tables {
		now, served := c.view.API.Kinds[need.Kind]
		moved := now.Resource != t.served.Resource || now.Version != t.served.Version || now.Namespaced != t.served.Namespaced
		if c.expired(&t.lease, wanted[need]) || !served || moved {
			t.stop()
			delete(c.tables, need)
			c.fleet.delta.Tables = c.fleet.delta.Tables || wanted[need] || !served
		}
	}
	for need := range wanted {
		if c.tables[need] != nil {
			continue
		}
		c.tables[need] = c.startTable(need)
		if wide := c.tables[widened(need)]; wide != nil && wide.Failure != "" {
			// Until the next Drain, the view answers this need with that failure.
			c.fleet.delta.Tables = true
			c.fleet.wake()
		}
	}
}

func widened(need model.Need) model.Need {
	need.Namespace = ""
	return need
}

// wantedTables turns needs into tables. A table for the whole cluster, once
// there, serves every namespace unless RBAC forbids it.
func (c *cluster) wantedTables() map[model.Need]bool {
	wanted := map[model.Need]bool{}
	narrow := map[model.Need][]model.Need{}
	add := func(need model.Need) {
		switch kind, served := c.view.API.Kinds[need.Kind]; {
		case !served:
		case need.Namespace == "" || !kind.Namespaced:
			wanted[widened(need)] = true
		default:
			narrow[widened(need)] = append(narrow[widened(need)], need)
		}
	}
	metadata := func(kind model.GroupKind) { add(model.Need{Cluster: c.view.ID, Kind: kind}) }
	for _, need := range c.needs {
		if need.Depth == model.Metadata || need.Depth == model.Full {
			add(need)
		}
	}
	if c.session.discovery != nil {
		metadata(model.KindCRD)
		metadata(model.KindAPIService)
	}
	for _, s := range c.scans {
		for kind := range s.skipped {
			metadata(kind)
		}
	}
	limit := c.narrowLimit()
	for wide, needs := range narrow {
		t := c.tables[wide]
		if t != nil || len(needs) > limit && !c.view.Scoped {
			wanted[wide] = true
		}
		if !wanted[wide] || t != nil && t.Forbidden {
			for _, need := range needs {
				wanted[need] = true
			}
		}
	}
	return wanted
}

func (c *cluster) startTable(need model.Need) *table {
	s, parser := c.session, c.parser
	t := &table{served: c.view.API.Kinds[need.Kind], parts: map[string]model.Knowledge{}}
	t.RanPreDeleteHooks = map[model.Ref]bool{}
	var ctx context.Context
	ctx, t.stop = context.WithCancel(s.ctx)
	if need.Depth == model.Full && need.Kind == model.KindSecret {
		t.Failure = "unwind does not watch the values of Secrets"
		c.fleet.wake()
		return t
	}
	for _, part := range s.client.Parts(need.Kind, need.Namespace) {
		t.parts[part] = model.Knowledge{}
		reader := &reflector[*model.Object]{
			fleet: c.fleet, client: s.client,
			query:  kube.Query{Kind: need.Kind, Namespace: part, Full: need.Depth == model.Full},
			parse:  func(o kube.Object) *model.Object { return parser.Object(o.Meta, o.Body, time.Now()) },
			listed: func(objects []*model.Object) { c.relisted(t, part, objects) },
			changed: func(o *model.Object, deleted bool) {
				t.apply(o, deleted)
				c.fleet.delta.Refs = append(c.fleet.delta.Refs, o.Ref)
			},
			state: func(k model.Knowledge) { c.setKnowledge(t, part, k) },
		}
		if need.Depth == model.Metadata && (need.Kind == model.KindCRD || need.Kind == model.KindAPIService) {
			s.discovery.listenTo(reader)
		}
		c.fleet.workers.Go(func() { reader.run(ctx) })
	}
	return t
}

func (t *table) apply(o *model.Object, deleted bool) {
	if o.RanPreDeleteHooks() {
		t.RanPreDeleteHooks[o.Ref] = true
	} else if !o.Terminating() {
		delete(t.RanPreDeleteHooks, o.Ref)
	}
	if !deleted {
		t.Put(o)
		return
	}
	delete(t.Objects[o.Ref.Namespace], o.Ref.Name)
	if len(t.Objects[o.Ref.Namespace]) == 0 {
		delete(t.Objects, o.Ref.Namespace)
	}
}

// relisted replaces one part. An unchanged object keeps its identity and its Seen.
func (c *cluster) relisted(t *table, part string, objects []*model.Object) {
	delta := &c.fleet.delta
	// An Application of the same name may have come and gone while the watch was broken.
	clear(t.RanPreDeleteHooks)
	var fresh model.Table
	for _, o := range objects {
		if old := t.Objects[o.Ref.Namespace][o.Ref.Name]; old != nil && old.UID == o.UID && old.Version == o.Version {
			o = old
		} else if t.listed {
			delta.Refs = append(delta.Refs, o.Ref)
		}
		fresh.Put(o)
	}
	for old := range t.In(part) {
		if fresh.Objects[old.Ref.Namespace][old.Ref.Name] == nil {
			delta.Refs = append(delta.Refs, old.Ref)
		}
	}
	switch {
	case len(t.parts) == 1 || t.Objects == nil:
		t.Objects = fresh.Objects
	case len(objects) == 0:
		delete(t.Objects, part)
	default:
		t.Objects[part] = fresh.Objects[part]
	}
	delta.Tables = true
}

func (c *cluster) setKnowledge(t *table, part string, k model.Knowledge) {
	t.parts[part] = k
	all := model.Knowledge{Known: true}
	for _, k := range t.parts {
		if !k.Known && (all.Known || k.Failure > all.Failure) {
			all = k
		}
	}
	if all == t.Knowledge {
		return
	}
	c.dirty = c.dirty || all.Forbidden != t.Forbidden
	t.Knowledge, t.listed, c.fleet.delta.Tables = all, t.listed || all.Known, true
}
