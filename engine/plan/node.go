package plan

import (
	"fmt"
	"slices"

	"unwind/engine/model"
)

// node is an object on its way out: one of the inventory's, or a dependent that
// the garbage collector deletes with one.
type node struct {
	ref model.Ref
	// live is nil while the object cannot be read.
	live *model.Object
	// entry is the object's own or, for a dependent, that of what takes it.
	entry     *model.Entry
	dependent bool
	app       *model.AppRecord
	removal   *model.Removal
	safety    model.Safety

	verdict verdict
	// holds are those of all its guards that nobody has approved.
	holds []verdict
	// reading means that some guard has not had its answer yet.
	reading bool
	// confirm names what asks for confirmation, if anything does. confirmOfSet is the same for a set's policy.
	confirm, confirmOfSet string
	// account is the user to delete it as, where Argo CD would impersonate one.
	account string
	// takes are the dependents that go with it; takenBy is the reverse.
	takes   []*node
	takenBy []*node
	// scope is where its dependents are; scans are any others that its verdict rests on.
	scope    *scope
	scans    []*scope
	contents *model.Contents
	// lost is what its DELETE takes although Git did not remove it. cascadesTo is
	// what Argo CD deletes with an Application whose cascade runs.
	lost       []model.Ref
	cascadesTo []*node
	// serves means that it is the operator or backend of something that exists.
	serves bool
	// cascadeOnly means that only the fear of Argo CD's cascade holds it.
	cascadeOnly bool

	vertex vertex
	notes  []string
	// conflict tells of an order rule that lost.
	conflict string
}

// verdict is a guard's answer. The zero value lets the object pass.
type verdict struct {
	action model.Action
	reason model.Reason
	detail string
	next   string
	// covers are the other objects that an approval would accept the loss of.
	covers []model.UID
	// coveredRefs name the first of them, where they are not nodes.
	coveredRefs []model.Ref
	// unsynced means that Argo CD lacks nothing but a successful sync.
	unsynced bool
	// alsoBehind means that the detail also says what Argo CD has yet to do.
	alsoBehind bool
}

func (v verdict) stops() bool { return v.action != "" }

func keep(reason model.Reason, format string, args ...any) verdict {
	return verdict{action: model.Keep, reason: reason, detail: fmt.Sprintf(format, args...)}
}

func wait(reason model.Reason, format string, args ...any) verdict {
	return verdict{action: model.Wait, reason: reason, detail: fmt.Sprintf(format, args...)}
}

func hold(reason model.Reason, format string, args ...any) verdict {
	return verdict{action: model.Hold, reason: reason, detail: fmt.Sprintf(format, args...)}
}

func stuck(reason model.Reason, format string, args ...any) verdict {
	return verdict{action: model.Stuck, reason: reason, detail: fmt.Sprintf(format, args...)}
}

// cannotTell is a guard's answer when a read that it needs has none: unknown is
// not absent, so the guard applies as if it had found something.
func cannotTell(k model.Knowledge, guard func(model.Reason, string, ...any) verdict, reason model.Reason, question string) verdict {
	if k.Pending() {
		return wait(model.ReasonReading, "finding out %s", question)
	}
	return guard(reason, "cannot tell %s: %s", question, k.Failure)
}

func (n *node) uid() model.UID {
	if n.dependent {
		return n.live.UID
	}
	return n.entry.UID
}

func (n *node) kept() bool { return n.verdict.action == model.Keep }

// stays reports whether the object is not going, as things stand.
func (n *node) stays() bool { return n.kept() || n.verdict.reason == model.ReasonOrphan }

func (n *node) terminating() bool { return n.live != nil && n.live.Terminating() }

// appRemoved reports whether a whole app is going, rather than some of its objects.
func (p *planner) appRemoved(app *model.AppRecord) bool { return p.Inventory.Departed(app, app.Fate) }

// startedApp gives the app that an Application starts, or nil for any other object.
func (p *planner) startedApp(n *node) *model.AppRecord {
	if n.ref.GroupKind != model.KindApplication {
		return nil
	}
	return p.Inventory.Apps[model.ChildID(n.ref)]
}

func (n *node) approved() bool { return len(n.entry.Exit.Approvals) > 0 }

// outsideBudget reports whether someone who may lift the budget has approved it.
func (n *node) outsideBudget() bool {
	return slices.ContainsFunc(n.entry.Exit.Approvals, func(a model.Approval) bool { return !a.WithinBudget })
}

// approves reports whether a person has ended this very guard, knowing of all
// that it now names.
func (n *node) approves(v verdict) bool {
	return slices.ContainsFunc(n.entry.Exit.Approvals, func(a model.Approval) bool {
		if a.Reason != v.reason || a.Scope == model.ScopeRemoval {
			return false
		}
		covered := make(map[model.UID]bool, len(a.Covers))
		for _, uid := range a.Covers {
			covered[uid] = true
		}
		return !slices.ContainsFunc(v.covers, func(uid model.UID) bool { return !covered[uid] })
	})
}

// collect makes a node of each entry that is leaving and was ever live. Nodes lie
// side by side in their order, since every later stage walks them so.
func (p *planner) collect() {
	var leaving []*model.Entry
	for _, e := range p.Inventory.Open {
		if e.State == model.Leaving && e.UID != "" {
			leaving = append(leaving, e)
		}
		if e.Exit == nil {
			p.unremoved = append(p.unremoved, e)
		} else if len(e.Exit.Takes) > 0 && (e.State == model.Gone || e.Exit.Deletions > 0) {
			p.formerOwners = append(p.formerOwners, e)
		}
	}
	slices.SortFunc(leaving, func(a, b *model.Entry) int { return a.Ref.Compare(b.Ref) })
	p.byRef, p.byUID = make(map[model.Ref]*node, len(leaving)), make(map[model.UID]*node, len(leaving))
	p.nodes = make([]*node, 0, len(leaving))
	all := make([]node, len(leaving))
	for i, e := range leaving {
		n := &all[i]
		live, knowledge := p.get(e.Ref, model.Metadata)
		switch {
		case !p.initNode(n, e) || knowledge.Known && live == nil:
			continue
		case knowledge.Pending():
			n.verdict, n.reading = wait(model.ReasonReading, "reading it from the cluster"), true
		case !knowledge.Known:
			n.verdict = p.unreachable(n, knowledge)
		}
		n.live = live
		p.nodes = append(p.nodes, n)
		p.byRef[e.Ref], p.byUID[e.UID] = n, n
	}
}

// initNode gives false for an entry whose removal or app is not on record.
func (p *planner) initNode(n *node, e *model.Entry) bool {
	n.ref, n.entry, n.vertex.node = e.Ref, e, n
	if n.removal, n.app = p.Inventory.Removals[e.Exit.Removal], p.Inventory.Apps[e.App]; n.removal == nil || n.app == nil {
		return false
	}
	n.safety = p.Rules.For(n.removal.Source)
	return true
}

// nodeOf gives the node that deletes this object, or nil if none does.
func (p *planner) nodeOf(o *model.Object) *node {
	if n := p.byUID[o.UID]; n != nil && !n.stays() {
		return n
	}
	return nil
}

// neededBy holds an object for those named. An approval covers only them, so
// what comes to depend on it later holds it again.
func neededBy(lead string, names []string) verdict {
	if len(names) == 0 {
		return verdict{}
	}
	v := hold(model.ReasonNeeded, "%s: %s", lead, listed(names))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		v.covers = append(v.covers, model.UID(name))
	}
	return v
}

// listed names the first few of many things.
func listed(names []string) string { return model.Some(names, 5) }
