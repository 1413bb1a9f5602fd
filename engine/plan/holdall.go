package plan

import (
	"slices"
	"strings"

	"unwind/engine/model"
)

// members are the objects of one removal that are going.
type members struct {
	removal *model.Removal
	nodes   []*node
	// reading means that its verdicts are not all in.
	reading bool
}

// holdWholeRemovals records the holds that stop a removal as a whole, and lets
// no removal start before all its verdicts are in.
func (p *planner) holdWholeRemovals() {
	var all []*members
	byID := map[model.RemovalID]*members{}
	for _, n := range p.nodes {
		if n.stays() {
			continue
		}
		m := byID[n.removal.ID]
		if m == nil {
			m = &members{removal: n.removal}
			byID[n.removal.ID], all = m, append(all, m)
		}
		m.nodes, m.reading = append(m.nodes, n), m.reading || n.reading
	}
	for _, m := range all {
		p.holdForConfirmation(m)
	}
	p.holdOverBudget(all)
	for _, m := range all {
		holds := p.holdsOf(m.removal)
		for _, n := range m.nodes {
			n.reading = n.reading || m.reading && m.removal.Started.IsZero()
			open := slices.DeleteFunc(slices.Clone(holds), func(h model.RemovalHold) bool { return n.entry.Exit.HoldApproved(h.Reason) })
			if len(open) > 0 && n.live != nil {
				n.verdict = heldWhole(open)
			}
		}
	}
}

func (p *planner) holdsOf(r *model.Removal) []model.RemovalHold {
	if edited := p.out.Changes.Removals[r.ID]; edited != nil {
		return edited.Latches
	}
	return r.Latches
}

func (p *planner) holdRemoval(r *model.Removal, reason model.Reason, detail string) {
	if !r.HeldFor(reason) {
		edited := p.editRemoval(r)
		edited.Latches = append(slices.Clip(edited.Latches), model.RemovalHold{Reason: reason, Detail: detail})
	}
}

// heldWhole shows every hold, since one approval ends them all.
func heldWhole(holds []model.RemovalHold) verdict {
	details := []string{holds[0].Detail}
	for _, h := range holds[1:] {
		details = append(details, "also "+string(h.Reason)+": "+h.Detail)
	}
	return hold(holds[0].Reason, "%s", strings.Join(details, "; "))
}
