package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"unwind/engine/model"
)

// shownBlockers bounds Item.After.
const shownBlockers = 8

// report turns nodes and the other open entries into items.
func (p *planner) report() {
	for _, e := range p.unremoved {
		switch {
		case e.State == model.Wanted && e.Handover != nil:
			p.reportHandover(e)
		case e.State == model.Unproven && e.Released == nil:
			p.reportUnproven(e)
		}
	}
	// Items are big, so each is made in its place. What is not going has no order, and comes last.
	var levels [][]*node
	total := len(p.out.Items)
	for _, n := range slices.Concat(p.nodes, p.dependents) {
		// What a person has kept is no longer unwind's business.
		released := n.entry.Released
		hidden := released != nil && (!released.Restored || p.Now.Sub(released.At) > n.safety.Window)
		switch {
		case !n.lingering() && (n.dependent || hidden):
			continue
		case n.stays():
			p.out.Items = append(p.out.Items, p.item(n))
		default:
			level := n.vertex.level()
			levels = append(levels, make([][]*node, max(level-len(levels), 0))...)
			levels[level-1] = append(levels[level-1], n)
		}
		total++
	}
	slices.SortFunc(p.out.Items, func(a, b model.Item) int { return a.Ref.Compare(b.Ref) })
	items := slices.Grow([]model.Item(nil), total)
	for _, nodes := range levels {
		slices.SortFunc(nodes, func(a, b *node) int { return a.ref.Compare(b.ref) })
		for _, n := range nodes {
			items = append(items, p.item(n))
		}
	}
	p.out.Items = append(items, p.out.Items...)
	p.nameOrphanGroups()
}

func (p *planner) item(n *node) model.Item {
	item := model.NewItem(n.ref, p.clusterName(n.ref.Cluster))
	item.App, item.ID, item.UID, item.Commit = n.app.Name, n.removal.ID, n.uid(), n.entry.Exit.Commit
	v := n.verdict
	if !v.stops() {
		v = p.goingVerdict(n)
	}
	details := append([]string{v.detail}, n.notes...)
	if !n.stays() {
		item.Order = n.vertex.level()
		blockers := p.shown(p.blockers(n, shownBlockers))
		for _, b := range blockers {
			item.After = append(item.After, b.uid())
		}
		if len(blockers) > 0 && v.action == model.Delete && v.reason != model.ReasonTerminating {
			details = append(details, describeBlockers(blockers))
		}
		if n.conflict != "" {
			details = append(details, n.conflict)
		}
	}
	if v.action == model.Stuck {
		var names []string
		for _, waiting := range p.waitingFor(n) {
			names = append(names, waiting.ref.String())
		}
		if item.Blocks = len(names); item.Blocks > 0 {
			details = append(details, "waiting behind it: "+listed(names))
		}
	}
	if note := p.outOfSyncNote(n); note != "" {
		details = append(details, note)
	}
	if item.Further = p.furtherHolds(n); v.action == model.Hold || v.action == model.Wait || v.reason == model.ReasonRecreated {
		item.Cause = p.causeOf(n)
	}
	item.Action, item.Reason, item.Detail, item.Covers = v.action, v.reason, strings.Join(details, "; "), v.covers
	item.AlsoBehind = v.alsoBehind
	item.Next, item.Exposes, item.Exposed, item.Overdue = nextFor(n), len(v.covers), p.exposed(v), p.overdue(n)
	return item
}

// shown replaces a dependent that is no item by the owner that stands for it,
// and puts first whatever is not moving, then whatever goes last.
func (p *planner) shown(blockers []blocker) []blocker {
	var result []blocker
	for _, b := range blockers {
		if b.dependent && !b.lingering() {
			b.node = b.takenBy[0]
		}
		if !slices.ContainsFunc(result, func(other blocker) bool { return other.node == b.node }) {
			result = append(result, b)
		}
	}
	halted := func(b blocker) int {
		if b.verdict.stops() && b.verdict.action != model.Delete {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(result, func(a, b blocker) int {
		return cmp.Or(cmp.Compare(halted(a), halted(b)), cmp.Compare(b.vertex.level(), a.vertex.level()))
	})
	return result
}

func describeBlockers(blockers []blocker) string {
	first := blockers[0]
	text := "after " + first.ref.String()
	if v := first.verdict; v.stops() && v.action != model.Delete {
		text += fmt.Sprintf(" [%s: %s]", v.action, v.reason)
	}
	if len(blockers) > 1 {
		text += " and others"
	}
	return text + " (" + ruleNames[first.rule] + ")"
}

func (p *planner) goingVerdict(n *node) verdict {
	v := verdict{action: model.Delete, reason: model.ReasonRemoved, detail: "app " + n.app.Name + " no longer declares it"}
	switch exit := n.entry.Exit; {
	case exit.Leftover != "":
		v.reason, v.detail = model.ReasonLeftover, describeLeftover(exit)
	case n.removal.Adopted():
		v.detail = "it is an orphan of app " + n.app.Name
	case p.appRemoved(n.app):
		v.detail = "app " + n.app.Name + " left Git"
	}
	if n.approved() {
		v.reason = model.ReasonApproved
		v.detail += "; approved by " + n.entry.Exit.Approvals[len(n.entry.Exit.Approvals)-1].By
	}
	return v
}

func nextFor(n *node) string {
	v := n.verdict
	switch {
	case v.next != "":
		return v.next
	case v.reason == model.ReasonReading || v.reason == model.ReasonUnreachable:
	case v.action == model.Wait || v.action == model.Hold:
		return approveCommand(n)
	}
	return ""
}

// approveCommand names the object where the guard is its alone, so that pasting
// the command approves nothing else.
func approveCommand(n *node) string {
	command := "unwind approve " + string(n.removal.ID)
	switch n.verdict.reason {
	case model.ReasonData, model.ReasonCollateral, model.ReasonNeeded, model.ReasonInUse, model.ReasonRecreated:
		command += " " + n.ref.Args()
	default:
	}
	return command
}

func (p *planner) reportHandover(e *model.Entry) {
	if live, _ := p.Live.Get(e.Ref, model.Metadata); live == nil || live.UID != e.UID {
		return
	}
	item := model.NewItem(e.Ref, p.clusterName(e.Ref.Cluster))
	v := p.wanted(e.Ref, e.UID)
	item.App, item.UID, item.Action, item.Reason = e.Handover.From, e.UID, model.Keep, model.ReasonClaimed
	item.Detail = fmt.Sprintf("it left app %s, but %s", e.Handover.From, v.detail)
	p.out.Items = append(p.out.Items, item)
}
