package engine

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"filippo.io/age"

	"unwind/engine/model"
	"unwind/engine/plan"
	"unwind/engine/track"
	"unwind/kube/reap"
)

const (
	// cheapLook is the longest look at Git that is repeated before every batch.
	cheapLook = 25 * time.Millisecond
	// While backlog writes are unanswered, steps gather into one batch for up to
	// gathering: each batch costs a look at Git, two plans and a write to disk.
	backlog   = 200
	gathering = 2 * time.Second
)

// executor copies, journals and runs the steps that a plan finds ready. It holds
// no graph: each plan replaces all that the last allowed.
type executor struct {
	engine     *Engine
	recipients []age.Recipient
	ctx        context.Context
	cancel     context.CancelFunc
	halted     bool
	workers    sync.WaitGroup

	// allowed is read by the workers just before each write.
	allowed atomic.Pointer[map[model.UID]model.Op]
	// flights are the steps that have been handed to a worker.
	flights map[model.UID]flight
	// echoes are the steps whose effect the watch has yet to show.
	echoes map[model.UID]echo
	copier
	// readySince is when steps that Git has not been read for became ready.
	readySince time.Time
	launchedAt time.Time
	// batches counts those that workers have not finished.
	batches atomic.Int32
	// lastResult is when a write was last accepted.
	lastResult time.Time

	mu      sync.Mutex
	results []model.Result
}

type flight struct {
	removal model.RemovalID
	// intents are the entries whose intent this step set.
	intents []model.Ref
}

type echo struct {
	version string
	until   time.Time
	// attempts counts how often the step has had no effect in a row.
	attempts int
}

func newExecutor(e *Engine) (*executor, error) {
	x := &executor{engine: e, flights: map[model.UID]flight{}, echoes: map[model.UID]echo{}}
	x.copies = map[model.UID]*heldCopy{}
	for _, text := range e.config.Copies.AgeRecipients {
		recipients, err := age.ParseRecipients(strings.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("copies.ageRecipients: %w", err)
		}
		x.recipients = append(x.recipients, recipients...)
	}
	x.ctx, x.cancel = context.WithCancel(e.ctx)
	return x, nil
}

// running reports whether writes are under way; busy, whether anything is.
func (x *executor) running() bool { return len(x.flights) > 0 }
func (x *executor) busy() bool {
	if x.running() || x.fetching > 0 {
		return true
	}
	for _, echo := range x.echoes {
		if time.Now().Before(echo.until) {
			return true
		}
	}
	return false
}

// inFlight counts the writes under way, by removal.
func (x *executor) inFlight() map[model.RemovalID]int {
	counts := map[model.RemovalID]int{}
	for _, f := range x.flights {
		counts[f.removal]++
	}
	return counts
}

// withdraw stops every write that has not been sent yet.
func (x *executor) withdraw() { x.allowed.Store(nil) }

func (x *executor) halt() {
	x.halted = true
	x.withdraw()
}

// wait gives the writes under way a moment to be answered. Any goroutine may call it.
func (x *executor) wait(limit time.Duration) {
	timer := time.AfterFunc(limit, x.cancel)
	defer timer.Stop()
	x.workers.Wait()
	x.cancel()
}

// dispatch starts the plan's steps. A nil plan allows nothing.
func (x *executor) dispatch(p *plan.Plan) {
	e, now := x.engine, time.Now()
	if p == nil || x.halted || !e.enforcing() || !p.Changes.Empty() {
		x.withdraw()
		return
	}
	x.allowed.Store(&p.Allowed)
	x.forgetEchoes(p, now)
	fresh := make([]model.Step, 0, max(len(p.Steps)-len(x.flights), 0))
	for _, step := range p.Steps {
		_, flying := x.flights[step.UID]
		if echo := x.echoes[step.UID]; !flying && (echo.version != step.Version || !now.Before(echo.until)) {
			fresh = append(fresh, step)
		}
	}
	ready := x.withCopies(fresh, p)
	if len(ready) == 0 {
		if len(fresh) == 0 {
			x.readySince = time.Time{}
		}
		return
	}
	if at := x.launchedAt.Add(gathering); len(x.flights) >= backlog && now.Before(at) {
		e.wakeAt(at)
	} else if x.gitIsFresh(now) {
		x.launchedAt = now
		x.launch(ready)
	}
}

// gitIsFresh has Git read again before a batch, so that a revert cancels all that
// has not happened yet. The slower that read is, the older it may be.
func (x *executor) gitIsFresh(now time.Time) bool {
	p := x.engine.main
	if x.readySince.IsZero() {
		x.readySince = now
	}
	oldest := x.readySince
	if p.lookTook > cheapLook {
		oldest = oldest.Add(-p.lookTook - min(2*p.lookTook, 2*time.Second))
	}
	if p.tree.ReadAt.Before(oldest) || p.tree.ReadAt.Before(p.actedAt) {
		p.askLook(now)
		return false
	}
	x.readySince = time.Time{}
	return true
}

// launch puts the intents and copies on disk, and only then starts the writes.
func (x *executor) launch(steps []model.Step) {
	e := x.engine
	changes := model.NewChanges()
	flights := make([]flight, len(steps))
	for i, step := range steps {
		flights[i] = flight{removal: step.Removal, intents: x.addIntent(changes, step)}
	}
	err := failpoint("before-intent")
	if err == nil {
		err = e.main.commit(changes)
	}
	if err == nil {
		err = failpoint("after-intent")
	}
	if err != nil {
		e.main.fault, e.main.faultAt = err, time.Now()
		e.wakeAt(e.main.faultAt.Add(storeRetry))
		return
	}
	for _, stored := range changes.Copies {
		x.copies[stored.UID].stored = true
	}
	byCluster := map[model.ClusterID][]model.Step{}
	for i, step := range steps {
		x.flights[step.UID] = flights[i]
		byCluster[step.Ref.Cluster] = append(byCluster[step.Ref.Cluster], step)
	}
	e.progress("Deleting " + model.Count(len(x.flights), "object"))
	for id, batch := range byCluster {
		client := e.fleet.Client(id)
		x.batches.Add(1)
		x.workers.Go(func() {
			if client == nil {
				for _, step := range batch {
					x.report(model.Result{Step: step, Outcome: model.Withdrawn})
				}
			} else {
				reap.Run(x.ctx, client, batch, x.mayWrite, x.report)
			}
			if x.batches.Add(-1) > 0 {
				e.nudge()
			} else {
				go e.post(func() {})
			}
		})
	}
}

// addIntent records a step's intent, with each copy that is not on disk yet.
func (x *executor) addIntent(changes *model.Changes, step model.Step) []model.Ref {
	inventory, now := x.engine.main.inventory, time.Now()
	fresh := track.Intend(inventory, changes, step, now)
	for _, target := range track.Targets(inventory, step) {
		held, intent := x.copies[target.UID], changes.Entries[target.Ref].Intent
		if held.stored {
			continue
		}
		held.copy.Removal, held.copy.At = intent.Removal, now
		changes.Copies = append(changes.Copies, held.copy)
		changes.Journal = append(changes.Journal, model.Event{
			Time: now, Type: model.EventIntent, Ref: target.Ref, UID: target.UID, App: intent.App, Removal: intent.Removal,
		})
	}
	return fresh
}

// mayWrite is asked by a worker just before each write.
func (x *executor) mayWrite(step model.Step) bool {
	allowed := x.allowed.Load()
	if allowed == nil {
		return false
	}
	op, ok := (*allowed)[step.UID]
	return ok && op == step.Op && failpoint("before-delete") == nil
}

// report takes a result from a worker. Results are recorded in batches.
func (x *executor) report(result model.Result) {
	var injected error
	switch result.Outcome {
	case model.Done:
		injected = failpoint("after-delete")
	case model.Withdrawn:
		injected = failpoint("before-delete")
	default:
	}
	if injected != nil {
		result.Outcome, result.Message = model.Failed, injected.Error()
	}
	x.mu.Lock()
	x.results = append(x.results, result)
	x.mu.Unlock()
	// A success shows in the watch; nothing else would wake the loop for the rest.
	if result.Outcome != model.Done && result.Outcome != model.Withdrawn {
		go x.engine.post(func() {})
	}
}

// forgetEchoes drops the steps whose object has changed or is no longer planned.
func (x *executor) forgetEchoes(p *plan.Plan, now time.Time) {
	for uid, echo := range x.echoes {
		if _, planned := p.Allowed[uid]; !planned {
			delete(x.echoes, uid)
		} else if now.Before(echo.until) {
			x.engine.wakeAt(echo.until)
		}
	}
}
