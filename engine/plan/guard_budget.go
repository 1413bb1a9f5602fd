package plan

import (
	"fmt"
	"time"

	"unwind/engine/model"
)

// spending is what a source has lost within its window, or is about to.
type spending struct {
	apps    map[model.AppID]bool
	objects int
	// starting are the removals that would add to it.
	starting []*members
	reading  bool
}

// latchBlastRadius holds the removals that have not started while their source
// is over its budget.
func (p *planner) latchBlastRadius(all []*members) {
	bySource := map[string]*spending{}
	of := func(source string) *spending {
		return remember(&bySource, source, func() *spending { return &spending{apps: map[model.AppID]bool{}} })
	}
	for _, r := range p.Inventory.Removals {
		if r.Spent > 0 && p.withinWindow(r, r.LastDelete) {
			s := of(r.Source)
			s.objects += r.Spent
			for _, id := range r.Apps {
				p.countApp(s, id)
			}
		}
	}
	for _, m := range all {
		p.countPending(of(m.removal.Source), m)
	}
	for source, s := range bySource {
		safety := p.Rules.For(source)
		if len(s.apps) <= safety.MaxApps && s.objects <= safety.MaxObjects {
			continue
		}
		detail := fmt.Sprintf("source %s would lose %s and %s within %s; it allows %d (maxApps) and %d (maxObjects)",
			source, model.Count(len(s.apps), "app"), model.Count(s.objects, "object"), safety.Window, safety.MaxApps, safety.MaxObjects)
		for _, m := range s.starting {
			// What is still being read may turn out to be kept, and a latch is for good.
			if m.reading = m.reading || s.reading; !m.reading {
				p.latch(m.removal, model.ReasonBlastRadius, detail)
			} else {
				for _, n := range m.nodes {
					n.reading = true
				}
			}
		}
	}
}

func (p *planner) withinWindow(r *model.Removal, t time.Time) bool {
	return !t.IsZero() && p.Now.Sub(t) <= p.Rules.For(r.Source).Window
}

// countPending leaves out what was approved, and what has sat under some other
// hold for longer than the window.
func (p *planner) countPending(s *spending, m *members) {
	r := m.removal
	underWay := p.withinWindow(r, r.Started) || p.withinWindow(r, r.LastDelete)
	recent := p.withinWindow(r, r.At) || r.Latched(model.ReasonBlastRadius)
	counted := false
	for _, n := range m.nodes {
		parked := n.verdict.action == model.Hold || len(r.Latches) > 0 || n.terminating()
		if n.approved() || parked && !recent {
			continue
		}
		counted = true
		s.objects++
		if p.appRemoved(n.app) {
			p.countApp(s, n.app.ID)
		}
		if n.ref.StartsApp() {
			p.countApp(s, model.ChildID(n.ref))
		}
	}
	s.reading = s.reading || counted && m.reading && !underWay
	if counted && !underWay {
		s.starting = append(s.starting, m)
	}
}

func (p *planner) countApp(s *spending, id model.AppID) {
	if app := p.Inventory.Apps[id]; app != nil && app.Set == nil {
		s.apps[id] = true
	}
}
