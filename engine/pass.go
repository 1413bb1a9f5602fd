package engine

import (
	"context"
	"slices"
	"time"

	"unwind/engine/apps"
	"unwind/engine/config"
	"unwind/engine/converge"
	"unwind/engine/live"
	"unwind/engine/model"
	"unwind/engine/plan"
	"unwind/engine/track"
)

const (
	// patience is how long a slow cluster may hold up the others.
	patience = 2 * time.Second
	// homePatience is how long the first look waits while no source could be read anyway.
	homePatience = time.Minute
	// scanLifetime is how long a scan justifies new deletions.
	scanLifetime = 3 * time.Second
	// storeRetry is the pause after a failed write to the store.
	storeRetry = time.Second
	// maxReplans bounds how often new latches and leftovers may change one plan.
	maxReplans = 8
	// attributionLimit bounds the search for the commits of a change.
	attributionLimit = 5 * time.Second
)

// pass carries one inventory from Git and the clusters to a plan:
//
//	look at Git ─▶ track ─▶ commit ─▶ plan ─▶ commit ─▶ steps
//
// The main pass keeps the store's inventory. A probe answers one question from a
// copy of it, and shares the main pass's reads.
type pass struct {
	engine    *Engine
	inventory *model.Inventory
	active    bool
	// concluded means that a single run has its answer, which must not change now.
	concluded bool
	// dry keeps its changes in memory.
	dry bool
	// preview is the revision that stands in for a branch.
	preview *model.Preview
	looker
	reads
	// converger applies for the main pass of a run; for any other it only reports.
	converger *converge.Converger
	applied   converge.Status

	// tree is the last one that was tracked.
	tree *model.Tree
	// shape is that tree as first tracked: its address changes only when it does.
	shape *model.Tree
	// dirty have changed live since they were tracked; retrack means all may have.
	dirty   []model.Ref
	retrack bool
	// unsettled are tracked again after the next look.
	unsettled []model.Ref

	// plan is nil while there is none that matches the inventory and Git.
	plan *plan.Plan
	// shown is the last plan there was.
	shown *plan.Plan
	// scansAfter is when a scan must have started; scanned, when one last ran.
	scansAfter, scanned time.Time
	// actedAt is when a person last ended a guard. Git is read after that.
	actedAt time.Time
	// fault is the last failure to write the store, until a write succeeds.
	fault   error
	faultAt time.Time

	waiters []waiter
}

func newPass(e *Engine, inventory *model.Inventory) *pass {
	return &pass{engine: e, inventory: inventory}
}

func (p *pass) activate() {
	if !p.active {
		p.active = true
		if p.expander == nil {
			p.expander = apps.New(p.inventory)
		}
		p.patientUntil, p.began = time.Now().Add(patience), time.Now()
		p.noteKinds(p.engine.main.tree)
		p.askLook(time.Now())
	}
}

// acted has the pass plan again after a person's act, and read Git before it deletes.
func (p *pass) acted(act model.Act) {
	p.actedAt, p.plan = act.At, nil
	p.noteKinds(p.tree)
	p.engine.wakeAt(act.At)
}

// restart drops the tree, so that nothing is planned before the next look.
func (p *pass) restart() {
	p.tree, p.untracked, p.plan, p.shown, p.retrack, p.staleLook = nil, nil, nil, nil, true, p.looking
	p.noteKinds(nil)
	p.patientUntil = time.Now().Add(patience)
	p.askLook(time.Now())
	p.engine.wakeAt(time.Now())
}

// advance does all that the pass can do without waiting.
func (p *pass) advance(delta live.Delta) {
	if p.concluded {
		return
	}
	e, now := p.engine, time.Now()
	p.dirty = append(p.dirty, delta.Refs...)
	if p.fault != nil {
		p.dirty, p.retrack = nil, true
	}
	p.noticeNews(delta)
	if p == e.main && e.executor != nil {
		e.executor.recordResults()
	}
	p.plan = nil
	if p.fault == nil || !now.Before(p.faultAt.Add(storeRetry)) {
		p.fault = nil
		if p.track(now) {
			p.makePlan()
		}
	}
	if p.fault != nil {
		p.plan = nil
		e.wakeAt(p.faultAt.Add(storeRetry))
	}
	if p == e.main && e.executor != nil {
		e.executor.dispatch(p.plan)
	}
	p.lookIfDue(time.Now())
}

// track brings the inventory up to date, and reports whether it is.
func (p *pass) track(now time.Time) bool {
	tree := p.tree
	if p.untracked != nil {
		if !p.readyToTrack(now) {
			return false
		}
		tree, p.retrack = p.untracked.tree, p.retrack || p.untracked.changed
		p.dirty, p.unsettled = append(p.dirty, p.unsettled...), nil
	}
	if tree == nil {
		return false
	}
	p.retrack = p.noteAnswers() || p.retrack
	in := p.trackInput()
	in.Tree = tree
	var result track.Result
	if p.retrack {
		result = track.All(in)
	} else {
		result = track.Some(in, p.dirty)
	}
	if p.untracked != nil && p.retrack {
		ctx, cancel := context.WithTimeout(p.engine.ctx, attributionLimit)
		p.expander.Attribute(ctx, p.untracked.input, tree, p.inventory, result.Changes)
		cancel()
	}
	for name, id := range p.engine.fleet.Pins() {
		if p.inventory.Clusters[name] != id {
			result.Changes.Clusters[name] = id
		}
	}
	if p.commit(result.Changes) != nil {
		return false
	}
	if p.untracked != nil {
		p.reader, p.fork = p.untracked.input.Reader, p.untracked.fork
		p.noteSources(tree)
		if p.retrack || p.shape == nil {
			p.shape = tree
		}
	}
	p.tree, p.untracked, p.dirty, p.retrack = tree, nil, nil, false
	if len(result.Unsettled) > 0 {
		p.unsettled = append(p.unsettled, result.Unsettled...)
		p.askLook(p.soon())
	}
	return true
}

func (p *pass) makePlan() {
	e, now := p.engine, time.Now()
	p.converge()
	if !p.dry && now.Sub(p.scanned) > scanLifetime && (p.shown == nil || len(p.shown.Rescans) == 0 && !p.shown.Reading) {
		p.scansAfter = now
	}
	for range maxReplans {
		p.plan = plan.Make(p.planInput())
		if p.plan.Changes.Empty() || p.commit(p.plan.Changes) != nil {
			break
		}
	}
	if len(p.plan.Rescans) > 0 || p.plan.Reading || p.shown != nil && (len(p.shown.Rescans) > 0 || p.shown.Reading) {
		p.scanned = now
	}
	p.shown = p.plan
	e.wakeAt(p.plan.WakeAt)
	if p.polling && !p.plan.GraceEnds.IsZero() {
		p.graceEnds = p.plan.GraceEnds
	}
}

// converge applies the sources that ask for it.
func (p *pass) converge() {
	e := p.engine
	if !slices.ContainsFunc(e.config.Sources, func(s config.Source) bool { return s.Apply }) {
		return
	}
	if p.converger == nil {
		p.converger = converge.New(converge.Options{
			Enforce: e.enforcing() && p == e.main && e.executor != nil, ArgoNamespace: e.rules.ArgoNamespace, Log: e.log,
			Wake: func() { go e.post(func() {}) },
		})
	}
	p.applied = p.converger.Advance(e.ctx, p.shape, e.fleet.View(), e.fleet.Client, p.inventory.Paused != nil)
}

func (p *pass) trackInput() track.Input {
	return track.Input{Now: time.Now(), Rules: p.engine.rules, Inventory: p.inventory, Tree: p.tree, Live: p.engine.fleet.View()}
}

func (p *pass) planInput() plan.Input {
	e := p.engine
	return plan.Input{
		Now: time.Now(), Rules: e.rules, Inventory: p.inventory, Tree: p.tree, Live: e.fleet.View(), Router: e.fleet.Router(),
		Contains: p.contains, ScansAfter: p.scansAfter, Blocked: p.applied.Blocked, Preview: p.preview != nil,
	}
}
