package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"unwind/engine/model"
)

const (
	expireEvery = time.Hour
	// drainLimit is how long stopping waits for answers to writes already sent.
	drainLimit = 3 * time.Second
	// aftermath is how long after its last write a single run waits for a guard.
	aftermath = time.Second
)

// Run is the daemon. It returns when ctx ends.
func (e *Engine) Run(ctx context.Context) error {
	err := e.call(ctx, func() error {
		e.schedule.expiry = time.Now()
		if e.config.OrphanInterval > 0 {
			e.schedule.orphanScan = time.Now()
		}
		return e.start()
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	_, err = e.finish()
	return err
}

// Once goes on until nothing can advance.
func (e *Engine) Once(ctx context.Context) (model.Report, error) {
	err := e.call(ctx, func() error {
		e.main.urgent = true
		e.retryAtOnce()
		return e.start()
	})
	if err != nil {
		return model.Report{}, err
	}
	err = e.main.await(ctx, func(p *pass) (bool, error) {
		if e.enforcing() && (e.executor.busy() || p.plan.Moving || len(p.plan.Allowed) > 0) {
			return false, nil
		}
		// What a deletion sets off can end a wait a moment later.
		if quietAt := e.executor.lastResult.Add(aftermath); time.Now().Before(quietAt) && slices.ContainsFunc(p.plan.Items, model.Item.Outstanding) {
			e.wakeAt(quietAt)
			return false, nil
		}
		e.executor.halt()
		p.concluded = true
		return true, nil
	})
	report, finishErr := e.finish()
	if err = errors.Join(err, finishErr); err == nil {
		err = e.expire()
	}
	return report, err
}

func (e *Engine) start() (err error) {
	if e.options.Use != ToRun || e.executor != nil {
		return errors.New("this engine was not opened to run, or runs already")
	}
	if e.executor, err = newExecutor(e); err != nil {
		return err
	}
	e.main.activate()
	e.main.polling = true
	return nil
}

// retryAtOnce ends the back-off of what failed in an earlier run.
func (e *Engine) retryAtOnce() {
	changes := model.NewChanges()
	for ref, entry := range e.main.inventory.Open {
		if entry.Exit != nil && entry.Exit.Failure != nil {
			failure := *entry.Exit.Failure
			failure.RetryAt = time.Time{}
			changes.Entries[ref] = entry.Edit()
			changes.Entries[ref].Exit.Failure = &failure
		}
	}
	e.main.inventory.Apply(changes)
}

// finish sends nothing more, records the answers to what was sent, and stores
// the last report.
func (e *Engine) finish() (report model.Report, err error) {
	var x *executor
	if err := e.call(e.ctx, func() error { x = e.executor; x.halt(); return nil }); err != nil {
		return report, err
	}
	x.wait(drainLimit)
	err = e.call(e.ctx, func() error {
		e.cycle()
		e.main.active, e.executor = false, nil
		report = e.feed.last()
		return e.saveReport()
	})
	return report, err
}

// doChores does the daemon's occasional work, when no deletion is under way.
func (e *Engine) doChores() {
	s, now := &e.schedule, time.Now()
	if e.executor == nil || e.executor.busy() || e.main.plan == nil {
		return
	}
	if !s.expiry.IsZero() && !now.Before(s.expiry) {
		s.expiry = now.Add(min(expireEvery, max(e.config.Copies.Retention/4, time.Second)))
		if err := e.expire(); err != nil {
			e.log.Error("expiring copies and history failed", "error", err)
		}
	}
	if !s.orphanScan.IsZero() && !now.Before(s.orphanScan) && e.main.settled() {
		s.orphanScan, s.counting = now.Add(e.config.OrphanInterval), now
		e.wakeAt(now)
	}
	for _, at := range []time.Time{s.expiry, s.orphanScan} {
		if at.After(now) {
			e.wakeAt(at)
		}
	}
}

func (e *Engine) expire() error {
	if e.store == nil {
		return nil
	}
	now := time.Now()
	return e.store.Expire(now.Add(-e.config.Copies.Retention), now.Add(-e.config.Copies.HistoryRetention))
}
