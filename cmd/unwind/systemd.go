package main

import (
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"unwind/engine/model"
	"unwind/internal/show"
)

// systemd tells the service manager, if there is one, how the daemon is doing.
// It writes from a goroutine, so that a full notify socket cannot stall the loop.
type systemd struct {
	log     *slog.Logger
	enabled bool
	// watchdog is how long the manager waits for a heartbeat; 0 if it does not.
	watchdog time.Duration
	wake     chan struct{}
	done     chan struct{}

	mu              sync.Mutex
	queue           []string
	status          string
	fed             time.Time
	isReady, closed bool
}

func newSystemd(log *slog.Logger) *systemd {
	s := &systemd{log: log, enabled: os.Getenv("NOTIFY_SOCKET") != "", wake: make(chan struct{}, 1), done: make(chan struct{})}
	var err error
	if s.watchdog, err = daemon.SdWatchdogEnabled(false); err != nil {
		log.Warn("ignoring the watchdog", "error", err)
	}
	go s.deliver()
	return s
}

func (s *systemd) ready() {
	s.update(func() { s.isReady, s.queue = true, append(s.queue, daemon.SdNotifyReady) })
}

func (s *systemd) stopping() {
	s.update(func() {
		if s.isReady {
			s.isReady, s.queue = false, append(s.queue, daemon.SdNotifyStopping)
		}
	})
}

// heartbeat is all that feeds the watchdog, so a loop that hangs gets restarted.
func (s *systemd) heartbeat() {
	s.update(func() {
		if s.watchdog > 0 && time.Since(s.fed) >= s.watchdog/10 && len(s.queue) < 8 {
			s.fed, s.queue = time.Now(), append(s.queue, daemon.SdNotifyWatchdog)
		}
	})
}

func (s *systemd) report(r model.Report) {
	if !s.enabled {
		return
	}
	text := r.Mode + ": " + show.Total(r.Items)
	if r.Paused != nil {
		text += ", paused"
	}
	if len(r.Errors) > 0 {
		text += ", " + model.Count(len(r.Errors), "error")
	}
	s.update(func() { s.status = "STATUS=" + text })
}

// close gives the last messages a moment to go out.
func (s *systemd) close() {
	s.stopping()
	s.update(func() { s.closed = true })
	select {
	case <-s.done:
	case <-time.After(time.Second):
	}
}

func (s *systemd) update(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *systemd) deliver() {
	defer close(s.done)
	told, warned := "", false
	for range s.wake {
		s.mu.Lock()
		messages, status, closed := s.queue, s.status, s.closed
		s.queue = nil
		s.mu.Unlock()
		if status != told {
			told, messages = status, append(messages, status)
		}
		for _, message := range messages {
			if _, err := daemon.SdNotify(false, message); err != nil && !warned {
				warned = true
				s.log.Warn("cannot reach systemd", "error", err)
			}
		}
		if closed {
			return
		}
	}
}
