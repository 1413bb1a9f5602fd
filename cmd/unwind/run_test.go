package main

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"unwind/engine/model"
)

func TestDaemon(t *testing.T) {
	s, dir := setup(t, "")
	manager, err := net.ListenPacket("unixgram", filepath.Join(dir, "notify"))
	if err != nil {
		t.Fatal(err)
	}
	defer manager.Close()
	t.Setenv("NOTIFY_SOCKET", filepath.Join(dir, "notify"))
	t.Setenv("WATCHDOG_USEC", "1000")
	hears := func(want string) {
		t.Helper()
		message := make([]byte, 1000)
		if err := manager.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
			t.Fatal(err)
		}
		if n, _, err := manager.ReadFrom(message); err != nil || string(message[:n]) != want {
			t.Fatalf("systemd heard %q, %v; want %q", message[:n], err, want)
		}
	}
	ctx, terminate := context.WithCancel(t.Context())
	defer terminate()
	ended := make(chan result, 1)
	go func() { ended <- s.unwind(ctx, "run") }()
	hears("READY=1")
	loop := <-s.running

	// Many watchdog periods pass here, and nothing but a heartbeat may feed it.
	s.want(t, 0, "health")
	s.want(t, 0, "pause")
	if len(s.opens) != 1 || len(s.requests) != 1 {
		t.Errorf("pause went past the daemon: %d opens, %d requests", len(s.opens), len(s.requests))
	}
	contains(t, s.want(t, 1, "run").stderr, errLocked.Error())
	contains(t, s.want(t, 1, "status --socket "+dir+"/elsewhere").stderr, "give its socket with --socket")
	s.want(t, 0, "health")
	loop.OnReport(model.Report{Mode: "observe", Items: []model.Item{{Action: model.Delete}}})
	hears("STATUS=observe: 1 to delete")
	loop.Heartbeat()
	hears("WATCHDOG=1")

	terminate()
	hears("STOPPING=1")
	if r := <-ended; r.code != 0 || r.stdout != "" {
		t.Errorf("got %+v", r)
	}
	if left, _ := os.ReadDir(filepath.Join(dir, "state")); slices.ContainsFunc(left, func(e os.DirEntry) bool { return e.Name() == "unwind.sock" }) {
		t.Error("the socket was left behind")
	}
}

func TestOnlyADaemonNeedsItsSocket(t *testing.T) {
	s, _ := setup(t, "socket: "+strings.Repeat("x", 120))
	contains(t, s.want(t, 0, "run --once").stderr, "running without a socket")
	s.locked = false
	contains(t, s.want(t, 1, "run").stderr, "set `socket` to a shorter one")
}
