package plan

import (
	"time"

	"unwind/engine/model"
)

// grace gives people time to notice and revert. Whoever approved has noticed.
func (p *planner) grace(n *node) verdict {
	left := n.safety.Grace - n.removal.Served
	if left <= 0 || n.approved() || p.Preview {
		return verdict{}
	}
	// A read that did not count towards grace must not be repeated at once.
	if ends := n.removal.LastRead.Add(left); ends.After(p.Tree.ReadAt) {
		p.out.GraceEnds = sooner(p.out.GraceEnds, ends)
	}
	return wait(model.ReasonGrace, "%s of %s grace left; reverting the commit cancels it",
		(left + time.Second - 1).Truncate(time.Second), n.safety.Grace)
}

func (p *planner) paused(*node) verdict {
	act := p.Inventory.Paused
	if act == nil || p.Preview {
		return verdict{}
	}
	v := wait(model.ReasonPaused, "%s paused unwind at %s", act.By, act.At.UTC().Format(time.RFC3339))
	v.next = "unwind resume"
	return v
}
