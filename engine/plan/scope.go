package plan

import (
	"fmt"
	"slices"

	"unwind/engine/model"
)

// scope is every object in a namespace or a cluster: a scan, brought up to date
// by whichever kinds are being watched.
type scope struct {
	need model.Need
	scan *model.Scan
	// pending means that there is no complete scan yet.
	pending bool
	// failed are lists that should have worked. hidden is what neither unwind nor,
	// in the case of a dead API, the garbage collector can see.
	failed, hidden []string
	// objects may include some that have gone since the scan: see current.
	objects []*model.Object
	owned   map[model.UID][]*model.Object
	// implied gives a Service's Endpoints and a ServiceAccount's tokens.
	implied map[model.Ref][]*model.Object
}

// scopeOf gives the contents of a namespace, or of the cluster for "".
func (p *planner) scopeOf(cluster model.ClusterID, namespace string) *scope {
	need := model.Need{Cluster: cluster, Depth: model.Everything, Namespace: namespace}
	if last := p.memo.lastScope; last != nil && last.need == need {
		return last
	}
	p.memo.lastScope = remember(&p.memo.scopes, need, func() *scope {
		p.needs[need] = true
		s := &scope{need: need, owned: map[model.UID][]*model.Object{}, implied: map[model.Ref][]*model.Object{}}
		c := p.Live[cluster]
		switch {
		case c == nil || c.Failure != "":
			s.failed = []string{"cluster " + p.clusterName(cluster) + " cannot be reached"}
		case c.API == nil || c.Scan(namespace) == nil:
			s.pending = true
		default:
			s.scan = c.Scan(namespace)
			p.fill(s, c)
		}
		return s
	})
	return p.memo.lastScope
}

func (p *planner) fill(s *scope, c *model.Cluster) {
	for _, failures := range []map[string]string{c.API.Failed, s.scan.Unavailable} {
		for _, why := range failures {
			s.hidden = append(s.hidden, why)
		}
	}
	for kind, served := range c.API.Kinds {
		if kind == model.KindEvent || served.ReadOnly || s.need.Namespace != "" && !served.Namespaced {
			continue
		}
		watched := p.Live.Table(model.Need{Cluster: c.ID, Kind: kind, Namespace: s.need.Namespace})
		scanned := s.scan.Tables[kind]
		s.add(watched, scanned)
		switch {
		case watched.Known || scanned != nil && scanned.Known || s.scan.Unavailable[kind.Group] != "":
		case scanned == nil && watched.Pending():
			// The kind is newer than the scan, or its watch has been dropped.
			s.pending = true
			p.table(c.ID, model.Metadata, kind, s.need.Namespace)
		case scanned == nil:
			s.note(kind, watched.Knowledge)
			p.table(c.ID, model.Metadata, kind, s.need.Namespace)
		default:
			s.note(kind, scanned.Knowledge)
		}
		if scanned == nil && watched.Known {
			p.table(c.ID, model.Metadata, kind, s.need.Namespace)
		}
	}
	slices.Sort(s.failed)
	slices.Sort(s.hidden)
	s.hidden = slices.Compact(s.hidden)
	p.out.Blind = p.out.Blind || len(s.failed)+len(s.scan.Unavailable) > 0
}

func (s *scope) note(kind model.GroupKind, k model.Knowledge) {
	why := fmt.Sprintf("listing %s failed: %s", kind, k.Failure)
	if k.Forbidden && kind != model.KindPVC {
		s.hidden = append(s.hidden, why)
	} else {
		s.failed = append(s.failed, why)
	}
}

// add takes in the watched objects, and the scanned ones that the watch lacks.
// Those are gone, but they are why the watch is wanted, and their dependents
// may not be.
func (s *scope) add(watched, scanned *model.Table) {
	if watched.Known {
		for o := range watched.In(s.need.Namespace) {
			s.index(o)
		}
	}
	if scanned == nil || !scanned.Known {
		return
	}
	for o := range scanned.In(s.need.Namespace) {
		if now := watched.Objects[o.Ref.Namespace][o.Ref.Name]; !watched.Known || now == nil || now.UID != o.UID {
			s.index(o)
		}
	}
}

func (s *scope) index(o *model.Object) {
	s.objects = append(s.objects, o)
	for _, owner := range o.Owners {
		s.owned[owner.UID] = append(s.owned[owner.UID], o)
	}
	if owner, ok := impliedOwner(o); ok {
		s.implied[owner] = append(s.implied[owner], o)
	}
}

// impliedOwner gives what takes an object with it without an owner reference.
func impliedOwner(o *model.Object) (model.Ref, bool) {
	switch {
	case o.Ref.GroupKind == model.KindEndpoints:
		return o.Ref.Sibling(model.KindService, o.Ref.Name), true
	case o.Ref.GroupKind == model.KindSecret && o.Links != nil && o.Links.TokenOf != "":
		return o.Ref.Sibling(model.KindServiceAccount, o.Links.TokenOf), true
	}
	return model.Ref{}, false
}

// current starts watching a scanned object's kind, so that the plan learns when
// it goes, and gives its newest state, or nil if it has gone.
func (p *planner) current(o *model.Object) *model.Object {
	now, knowledge := p.get(o.Ref, model.Metadata)
	if !knowledge.Known {
		return o
	}
	if now == nil || now.UID != o.UID {
		return nil
	}
	return now
}

// fresh reports whether a scan can justify a new DELETE, and asks for another if not.
func (p *planner) fresh(s *scope) bool {
	if s == nil || s.scan == nil || !s.scan.Started.Before(p.ScansAfter) {
		return true
	}
	p.rescans[s.need] = true
	return false
}
