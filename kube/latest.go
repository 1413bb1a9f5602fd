package kube

import (
	"context"
	"sync"
)

// latest shares one piece of work among callers. Unlike singleflight, a caller
// never joins a run that began before it called, so the answer is never older
// than the question.
type latest struct {
	mu      sync.Mutex
	running bool
	next    *sharedRun
}

type sharedRun struct {
	done chan struct{}
	err  error
}

// do runs work apart from ctx, since others may wait for it; work must set its
// own deadline.
func (l *latest) do(ctx context.Context, work func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l.mu.Lock()
	if l.next == nil {
		l.next = &sharedRun{done: make(chan struct{})}
	}
	run := l.next
	if !l.running {
		l.running = true
		go l.serve(context.WithoutCancel(ctx), work)
	}
	l.mu.Unlock()
	select {
	case <-run.done:
		return run.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *latest) serve(ctx context.Context, work func(context.Context) error) {
	for {
		l.mu.Lock()
		run := l.next
		l.next, l.running = nil, run != nil
		l.mu.Unlock()
		if run == nil {
			return
		}
		run.err = work(ctx)
		close(run.done)
	}
}
