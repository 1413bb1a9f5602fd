// Package plan gives each object that left Git an action and a reason, and puts
// the deletions in order. It is pure: time is data, and where it needs a read it
// asks for one and waits. There is a file to each guard and order rule.
package plan

import (
	"maps"
	"slices"
	"time"

	"unwind/engine/model"
)

// Input is everything that a plan depends on. The inventory must have been
// tracked against this tree.
type Input struct {
	Now       time.Time
	Rules     model.Rules
	Inventory *model.Inventory
	Tree      *model.Tree
	Live      model.Live
	Router    model.Router
	// Contains reports whether commit is known to be head or an ancestor of it. Only true counts as evidence.
	Contains func(repo model.Repo, head, commit string) bool
	// ScansAfter is when a scan must have started to justify a new DELETE.
	ScansAfter time.Time
	// Blocked says, by app, why unwind's own apply of it has not finished.
	Blocked map[model.AppID]string
	// Preview leaves out the waits that a commit not yet merged is bound to meet.
	Preview bool
}

// Plan is what would happen, and what can happen now.
type Plan struct {
	// Items are in deletion order.
	Items []model.Item
	// Steps can run now, in parallel, once Changes are empty.
	Steps []model.Step
	// Allowed has the Steps, and those that wait only for a fresher scan.
	Allowed map[model.UID]model.Op
	// Queued are the objects that nothing but order holds back.
	Queued []model.Instance
	// Changes are new holds of whole removals and leftovers. Commit them and plan again.
	Changes *model.Changes
	// Needs are the reads that the plan used or lacks; Rescans must be repeated.
	Needs, Rescans []model.Need
	// Blind means that a scan had failures, so it is worth repeating now and then.
	Blind bool
	// Reading means that a verdict waits for a read. Moving means that something
	// is being deleted, or will be retried soon, and is not stuck yet.
	Reading, Moving bool
	// WakeAt is when time alone changes the plan; GraceEnds, when a new read of Git does.
	WakeAt, GraceEnds time.Time
	Warnings          []string
}

// Make plans.
func Make(in Input) *Plan {
	p := newPlanner(in)
	p.collect()
	p.decideKeeps()
	p.addDependents()
	p.findLeftovers()
	p.applyGuards()
	p.holdWholeRemovals()
	p.passGuardsUp()
	p.guardCascades()
	p.rememberVerdicts()
	p.journalBypassed()
	p.order()
	p.advance()
	p.rescueDeletedByHand()
	p.report()
	return p.finish()
}

func newPlanner(in Input) *planner {
	return &planner{
		Input: in,
		out:   &Plan{Changes: model.NewChanges()},
		needs: map[model.Need]bool{}, rescans: map[model.Need]bool{},
	}
}

func (p *planner) finish() *Plan {
	p.out.Needs = slices.Collect(maps.Keys(p.needs))
	p.out.Rescans = slices.Collect(maps.Keys(p.rescans))
	return p.out
}

type planner struct {
	Input
	out *Plan

	// nodes are the inventory's objects; dependents go with them.
	nodes, dependents []*node
	byRef             map[model.Ref]*node
	byUID             map[model.UID]*node
	links             [ruleCount][]link
	// unremoved are the open entries of no removal; formerOwners were deleted, and took dependents.
	unremoved, formerOwners []*model.Entry

	needs, rescans map[model.Need]bool
	memo           memo
}

// memo holds what is worked out once for each plan.
type memo struct {
	tables    map[model.Need]*model.Table
	goes      map[model.UID]going
	scopes    map[model.Need]*scope
	users     map[model.Need]*users
	rbac      map[model.ClusterID]*rbac
	custom    map[model.ClusterID]*customKinds
	instances map[model.Need]*instances
	backends  map[model.ClusterID]*backends
	wanted    map[model.ClusterID]*wanted
	dependers map[model.ClusterID]map[model.Ref][]*model.Object
	witnesses map[model.RemovalID]model.AppID
	claims    map[model.Ref]string
	unread    map[model.Need]string
	// workloadsGo has the namespaces in which some workload is being removed.
	workloadsGo  map[model.Need]bool
	chains       map[*model.AppRecord][]*model.Entry
	applications map[*model.AppRecord]answer
	above        map[*model.AppRecord]keptAbove
	// These hold what Argo CD says.
	progress    map[progressQuestion]progress
	listings    map[*model.Object]map[model.Ref]model.AppResource
	windows     map[windowQuestion]verdict
	generators  map[generatorQuestion]verdict
	projects    map[projectKey]projectAnswer
	mandates    map[*model.AppSpec]mandate
	exclusions  map[exclusionQuestion]bool
	controllers map[model.ClusterID]bool
	applies     map[*model.AppRecord]bool
	references  referenceMemo
	causes      map[model.Cause]*model.Cause
	takeovers   map[takeoverKey]*takeover
	// Nodes come in order, so one tends to ask what the last did.
	lastNeed  model.Need
	lastTable *model.Table
	lastScope *scope
}

// remember gives m[key], computing it the first time.
func remember[K comparable, V any](m *map[K]V, key K, compute func() V) V {
	if value, ok := (*m)[key]; ok {
		return value
	}
	value := compute()
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
	return value
}

func (p *planner) wakeAt(t time.Time) { p.out.WakeAt = sooner(p.out.WakeAt, t) }

func sooner(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

// editRemoval gives a copy of a removal that is part of the plan's changes.
func (p *planner) editRemoval(r *model.Removal) *model.Removal {
	if p.out.Changes.Removals[r.ID] == nil {
		edited := *r
		p.out.Changes.Removals[r.ID] = &edited
	}
	return p.out.Changes.Removals[r.ID]
}
