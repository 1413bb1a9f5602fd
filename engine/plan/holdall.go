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

// holdWholeRemovals latches the holds that stop a removal as a whole, and lets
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
		p.latchConfirm(m)
	}
	p.latchBlastRadius(all)
	for _, m := range all {
		latches := p.latchesOf(m.removal)
		for _, n := range m.nodes {
			n.reading = n.reading || m.reading && m.removal.Started.IsZero()
			open := slices.DeleteFunc(slices.Clone(latches), func(l model.Latch) bool { return n.approves(verdict{reason: l.Reason}) })
			if len(open) > 0 && n.live != nil {
				n.verdict = heldWhole(open)
			}
		}
	}
}

func (p *planner) latchesOf(r *model.Removal) []model.Latch {
	if edited := p.out.Changes.Removals[r.ID]; edited != nil {
		return edited.Latches
	}
	return r.Latches
}

func (p *planner) latch(r *model.Removal, reason model.Reason, detail string) {
	if !r.Latched(reason) {
		edited := p.editRemoval(r)
		edited.Latches = append(slices.Clip(edited.Latches), model.Latch{Reason: reason, Detail: detail})
	}
}

// heldWhole shows every latch, since one approval ends them all.
func heldWhole(latches []model.Latch) verdict {
	details := []string{latches[0].Detail}
	for _, l := range latches[1:] {
		details = append(details, "also "+string(l.Reason)+": "+l.Detail)
	}
	return hold(latches[0].Reason, "%s", strings.Join(details, "; "))
}
