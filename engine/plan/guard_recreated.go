package plan

import (
	"fmt"
	"strings"

	"unwind/engine/model"
)

const maxDeletions = 3

// recreated stops after three incarnations. Before that, whatever in the same
// removal may be making them goes first.
func (p *planner) recreated(n *node) verdict {
	deletions := n.entry.Exit.Deletions
	if deletions == 0 {
		return verdict{}
	}
	makers := p.where(func(o *node) bool {
		named := n.live.Manager != "" && (strings.Contains(n.live.Manager, o.ref.Name) || strings.Contains(o.ref.Name, n.live.Manager))
		// A field manager often has a generic name; the last try suspects them all.
		return o != n && !o.dependent && o.ref.IsWorkload() && (named || deletions == maxDeletions-1 && o.removal == n.removal)
	})
	p.linkAll(ruleMaker, makers, []*node{n})
	if deletions < maxDeletions {
		n.notes = append(n.notes, fmt.Sprintf("it came back after it was deleted: %s", p.madeBy(n)))
		return verdict{}
	}
	v := stuck(model.ReasonRecreated, "it came back %d times: %s; stop that, then approve one more try", deletions, p.madeBy(n))
	v.next = approveCommand(n)
	return v
}

// madeBy names who created the live object, as well as that can be told.
func (p *planner) madeBy(n *node) string {
	var clues []string
	for _, owner := range n.live.Owners {
		clues = append(clues, fmt.Sprintf("%s %s owns it", owner.Kind, owner.Name))
	}
	if n.live.Manager != "" {
		clues = append(clues, "field manager "+n.live.Manager+" made it")
	}
	if marked := p.markedApp(n.app, n.live.Marks); marked != "" {
		application, _ := p.get(model.ApplicationRef(n.app.Home, marked, p.Rules.ArgoNamespace), model.Full)
		if application != nil && application.Detail.App.Spec.SelfHeal {
			clues = append(clues, application.Ref.String()+" has Argo CD's self-heal on")
		}
	}
	if len(clues) == 0 {
		return "nothing on it says who made it"
	}
	return strings.Join(clues, ", and ")
}
