package engine

import (
	"strings"
	"time"

	"unwind/engine/model"
)

const (
	// echoWait is how long the watch may take to show a write's effect.
	echoWait = 10 * time.Second
	// maxNoEffect is how often a step may meet a changed object before that is a failure.
	maxNoEffect = 8
	maxBackoff  = 30 * time.Second
)

// backoff doubles from first with each attempt.
func backoff(first time.Duration, attempts int) time.Duration {
	return min(first<<min(max(attempts-1, 0), 10), maxBackoff)
}

// recordResults stores what the workers have reported. That an object is gone is
// not among it: only the watch says so.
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
	next.until = now.Add(backoff(100*time.Millisecond, next.attempts))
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
	if result.Outcome != model.Done && result.Outcome != model.Failed {
		for _, ref := range flown.intents {
			if entry := x.edit(changes, ref); entry != nil {
				entry.Intent = nil
			}
		}
	}
	x.recordOutcome(changes, result)
}

func (x *executor) recordOutcome(changes *model.Changes, result model.Result) {
	step := result.Step
	event := model.Event{Time: time.Now(), Ref: step.Ref, UID: step.UID, Removal: step.Removal}
	current := x.engine.main.inventory.Entries[step.Ref]
	ours := current != nil && current.Exit != nil && current.UID == step.UID
	if ours && x.engine.main.inventory.Apps[current.App] != nil {
		event.App = x.engine.main.inventory.Apps[current.App].Name
	}
	reason := map[model.Outcome]model.Reason{
		model.Sticky: model.ReasonFinalizer, model.Refused: model.ReasonRefused, model.Forbidden: model.ReasonForbidden, model.Failed: model.ReasonFailing,
	}[result.Outcome]
	switch {
	case result.Outcome == model.Done && step.Op == model.OpRescue:
		event.Type, event.Detail = model.EventRescued, "switched from foreground to background deletion"
	case result.Outcome == model.Done && step.Op == model.OpDetach:
		event.Type, event.Detail = model.EventDetached, "took off "+strings.Join(step.Finalizers, ", ")
		if ours {
			exit := x.edit(changes, step.Ref).Exit
			exit.Detaches++
			// If a controller keeps putting it back, this must not become a race.
			exit.Sticky, exit.Failure = false, &model.Failure{Reason: model.ReasonFinalizer, RetryAt: event.Time.Add(backoff(time.Second, exit.Detaches))}
		}
	case result.Outcome == model.Done && ours && current.Exit.Failure != nil && current.Exit.Failure.Reason != model.ReasonFinalizer:
		x.edit(changes, step.Ref).Exit.Failure = nil
	case reason == "" || x.ctx.Err() != nil:
	case ours && step.Op != model.OpRescue:
		if x.recordFailure(x.edit(changes, step.Ref).Exit, result, reason) {
			event.Type, event.Detail = model.EventFailed, result.Message
		}
	default:
		x.engine.log.Warn("switching to background deletion failed", "object", step.Ref.String(), "error", result.Message)
	}
	if event.Type != "" {
		changes.Journal = append(changes.Journal, event)
	}
}

// recordFailure backs a step off, and reports whether the failure is a new one.
func (x *executor) recordFailure(exit *model.Exit, result model.Result, reason model.Reason) bool {
	if result.Step.Op == model.OpDetach && (result.Outcome == model.Sticky || result.Outcome == model.Refused) {
		exit.Sticky, reason = true, model.ReasonFinalizer
	}
	now, last := time.Now(), exit.Failure
	failure := &model.Failure{Reason: reason, Message: result.Message, Attempts: 1, Since: now}
	repeated := last != nil && last.Reason == reason && last.Attempts > 0
	if repeated {
		failure.Attempts, failure.Since = last.Attempts+1, last.Since
	}
	first := time.Second
	if reason == model.ReasonFailing {
		first /= 4
	}
	failure.RetryAt = now.Add(backoff(first, failure.Attempts))
	exit.Failure = failure
	// The back-off above governs now, and a sticky finalizer must not delay the DELETE.
	delete(x.echoes, result.Step.UID)
	return !repeated
}

// edit gives a copy of an entry that is part of changes, or nil.
func (x *executor) edit(changes *model.Changes, ref model.Ref) *model.Entry {
	if entry := x.engine.main.inventory.Entries[ref]; entry != nil && changes.Entries[ref] == nil {
		changes.Entries[ref] = entry.Edit()
	}
	return changes.Entries[ref]
}
