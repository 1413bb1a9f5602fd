package engine

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"sync"
	"time"

	"unwind/engine/model"
)

// saveEvery bounds how often a changing report is stored.
const saveEvery = 2 * time.Second

// reportFeed hands the newest report to any goroutine.
type reportFeed struct {
	mu     sync.Mutex
	report model.Report
	// next is closed when there is a newer report.
	next chan struct{}

	// The rest is the loop's. saved is the report in the store, without its times.
	saved   []byte
	savedAt time.Time
	unsaved bool
	// logged means that this process has logged the problems of a report.
	logged bool
	// ghosts is how many orphans the last scan found beyond the plan's.
	ghosts int
}

func (f *reportFeed) restore(r model.Report) {
	f.report = r
	f.saved, _ = json.Marshal(timeless(r)) // It was just read from JSON.
}

func (f *reportFeed) last() model.Report {
	r, _ := f.watch()
	return r
}

func (f *reportFeed) watch() (model.Report, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.next == nil {
		f.next = make(chan struct{})
	}
	return f.report, f.next
}

func (f *reportFeed) set(r model.Report) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.report = r
	if f.next != nil {
		close(f.next)
		f.next = nil
	}
}

// timeless gives a report without the times that every look at Git moves.
func timeless(r model.Report) model.Report {
	r.Time, r.Sources = time.Time{}, slices.Clone(r.Sources)
	for i := range r.Sources {
		r.Sources[i].LastRead = time.Time{}
	}
	return r
}

// publish makes the main pass's state the last report.
func (e *Engine) publish() {
	p := e.main
	if p.shown == nil && p.fault == nil {
		return
	}
	report, last := p.report(), e.feed.last()
	changed := !reflect.DeepEqual(timeless(report), timeless(last))
	if changed || !e.feed.logged || !slices.Equal(report.Sources, last.Sources) {
		e.logProblems(last, report)
		e.feed.set(report)
		e.feed.unsaved = e.feed.unsaved || changed
		if e.options.OnReport != nil {
			e.options.OnReport(report)
		}
	}
	if !e.feed.unsaved || !p.settled() || e.executor != nil && e.executor.busy() {
		return
	}
	if at := e.feed.savedAt.Add(saveEvery); time.Now().Before(at) {
		e.wakeAt(at)
	} else if err := e.saveReport(); err != nil {
		e.log.Error("storing the report failed", "error", err)
	}
}

// saveReport stores the last report for when no daemon runs, if it differs.
func (e *Engine) saveReport() error {
	f := &e.feed
	if e.store == nil || !f.unsaved || e.main.fault != nil {
		return nil
	}
	report := f.last()
	f.unsaved, f.savedAt = false, time.Now()
	content, err := json.Marshal(timeless(report))
	if err != nil || slices.Equal(content, f.saved) {
		return err
	}
	f.saved = content
	return e.store.SaveReport(report)
}

// logProblems logs each error, hold and stuck object once, when it appears.
func (e *Engine) logProblems(last, report model.Report) {
	if !e.feed.logged {
		last, e.feed.logged = model.Report{}, true
	}
	for _, problem := range report.Errors {
		if !slices.Contains(last.Errors, problem) {
			e.log.Error("problem", "error", problem)
		}
	}
	for _, warning := range report.Warnings {
		if !slices.Contains(last.Warnings, warning) {
			e.log.Warn("warning", "detail", warning)
		}
	}
	type halt struct {
		id     model.RemovalID
		action model.Action
		reason model.Reason
	}
	seen := map[halt]bool{}
	for _, item := range last.Items {
		seen[halt{item.ID, item.Action, item.Reason}] = true
	}
	for _, item := range report.Items {
		h := halt{item.ID, item.Action, item.Reason}
		if seen[h] || item.Reason == model.ReasonReading || item.Action == model.Delete && e.enforcing() {
			continue
		}
		seen[h] = true
		e.log.Info("planned", "id", item.ID, "action", item.Action, "reason", item.Reason, "app", item.App,
			"first", item.Object().String(), "detail", item.Detail)
	}
}

// Status implements Service.
func (e *Engine) Status(context.Context) (model.Report, error) {
	return e.present(e.feed.last()), nil
}

// present makes a report that may be from an earlier run, or from none, fit to show.
func (e *Engine) present(r model.Report) model.Report {
	r.Mode = string(e.config.Mode)
	if r.Items == nil {
		r.Items = []model.Item{}
	}
	if r.Time.IsZero() {
		r.Warnings = []string{"unwind has not finished its first pass yet"}
	}
	return r
}

// Watch implements Service.
func (e *Engine) Watch(ctx context.Context, show func(model.Report) error) error {
	for {
		report, next := e.feed.watch()
		if err := show(e.present(report)); err != nil {
			return err
		}
		select {
		case <-next:
		case <-ctx.Done():
			return ctx.Err()
		case <-e.stopped:
			return errStopped
		}
	}
}
