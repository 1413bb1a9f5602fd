package engine

import (
	"slices"
	"time"

	"unwind/engine/model"
	"unwind/engine/track"
)

const (
	// echoWait is how long the watch may take to show a write's effect.
	echoWait = 10 * time.Second
	// maxNoEffect is how often a step may meet a changed object before that is a failure.
	maxNoEffect = 8
)

// recordResults stores what the workers have reported.
func (x *executor) recordResults() {
	x.mu.Lock()
	results := x.results
	x.results = nil
	x.mu.Unlock()
	changes := model.NewChanges()
	for _, result := range results {
		x.record(changes, result)
	}
	// If this fails the fault is kept, and the steps are simply tried again.
	_ = x.engine.main.commit(changes)
}

func (x *executor) record(changes *model.Changes, result model.Result) {
	step, now := result.Step, time.Now()
	flown := x.flights[step.UID]
	delete(x.flights, step.UID)
	last := x.echoes[step.UID]
	next := echo{version: step.Version, attempts: last.attempts + 1}
	next.until = now.Add(track.Backoff(100*time.Millisecond, next.attempts))
	switch result.Outcome {
	case model.Done, model.Absent:
		next.until, x.lastResult = now.Add(echoWait), now
	case model.Changed:
		if step.Contents != nil {
			x.engine.main.scansAfter = now
		}
		if next.attempts >= maxNoEffect {
			result.Outcome, result.Message = model.Failed, "it keeps changing between the plan and the DELETE: "+result.Message
		}
	default:
	}
	x.echoes[step.UID] = next
	failed := slices.Contains([]model.Outcome{model.Sticky, model.Refused, model.Forbidden, model.Failed}, result.Outcome)
	switch {
	case failed && x.ctx.Err() != nil:
		// Stopping cut it short. Its intent stays unless it surely did nothing.
		if result.Outcome != model.Failed {
			track.Record(x.engine.main.inventory, changes, model.Result{Step: step, Outcome: model.Withdrawn}, flown.intents, now)
		}
	case track.Record(x.engine.main.inventory, changes, result, flown.intents, now):
		// That back-off governs now, and a sticky finalizer must not delay the DELETE.
		delete(x.echoes, step.UID)
	case failed && step.Op == model.OpRescue:
		x.engine.log.Warn("switching to background deletion failed", "object", step.Ref.String(), "error", result.Message)
	}
}
