package status

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"unwind/engine"
	"unwind/engine/model"
)

// echo answers with what it was asked.
type echo struct {
	engine.Service
	reports chan model.Report
	acts    chan model.Request
	backup  func(io.Writer) error
}

func (echo) Status(context.Context) (model.Report, error) {
	return model.Report{Items: []model.Item{{Name: "web\u202e"}}}, nil
}

func (e echo) Watch(ctx context.Context, show func(model.Report) error) error {
	for {
		select {
		case r := <-e.reports:
			if err := show(r); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (echo) Plan(_ context.Context, r model.PlanRequest) (model.Report, error) {
	return model.Report{Revision: r.Rev + " " + r.Source}, nil
}

func (echo) Orphans(context.Context) (model.Report, error) {
	return model.Report{}, errors.New("the cluster is down")
}

func (echo) History(_ context.Context, since time.Time) (model.History, error) {
	return model.History{Events: []model.Event{{Time: since}}}, nil
}

func (echo) Why(_ context.Context, s model.Selector) (model.Explanation, error) {
	return model.Explanation{}, fmt.Errorf("%w: no %s in %s on %s", model.ErrRequest, s, s.Namespace, s.Cluster)
}

func (e echo) Act(_ context.Context, r model.Request) (model.Receipt, error) {
	e.acts <- r
	return model.Receipt{Message: r.By}, nil
}

func (e echo) Backup(_ context.Context, to io.Writer) error { return e.backup(to) }

func newEcho() echo {
	return echo{reports: make(chan model.Report, 10), acts: make(chan model.Request, 10), backup: func(io.Writer) error { return nil }}
}

// shortDir is short enough for a socket on any system.
func shortDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "unwind")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

var monitor = Monitor{
	Metrics: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
	Health:  func() error { return errors.New("the loop has stalled") },
}

func start(t *testing.T, path, group string, service engine.Service) (*Client, func()) {
	t.Helper()
	socket, err := Listen(path, group)
	if err != nil {
		t.Fatal(err)
	}
	stop := socket.Serve(service, monitor, slog.New(slog.DiscardHandler))
	t.Cleanup(stop)
	client, err := Dial(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	return client, stop
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestClientIsTheService(t *testing.T) {
	service, ctx := newEcho(), t.Context()
	client, _ := start(t, filepath.Join(shortDir(t), "s"), "", service)

	if r, err := client.Status(ctx); err != nil || r.Items[0].Name != "web\u202e" {
		t.Errorf("status: %+v, %v", r, err)
	}
	if r, err := client.Plan(ctx, model.PlanRequest{Rev: "a&b#c", Source: "d"}); err != nil || r.Revision != "a&b#c d" {
		t.Errorf("plan: %+v, %v", r, err)
	}
	for _, since := range []time.Time{{}, time.Date(2026, 1, 2, 3, 4, 5, 6, time.FixedZone("", 3600))} {
		if h, err := client.History(ctx, since); err != nil || !h.Events[0].Time.Equal(since) {
			t.Errorf("history since %v: %+v, %v", since, h, err)
		}
	}
	_, err := client.Why(ctx, model.Selector{Kind: "cm", Name: "a", Namespace: "b", Cluster: "c"})
	if wantError(t, err, "no cm/a in b on c"); !errors.Is(err, model.ErrRequest) {
		t.Error("a refusal came back as a failure")
	}
	_, err = client.Orphans(ctx)
	if wantError(t, err, "the cluster is down"); errors.Is(err, model.ErrRequest) {
		t.Error("a failure came back as a refusal")
	}
	wantError(t, client.Health(ctx), "the loop has stalled")

	for _, verb := range verbs {
		request := model.Request{Verb: verb, By: "someone else", ID: "1", Objects: []model.Selector{{Kind: "cm", Name: "a"}}, Finalizer: "f", DryRun: true}
		if _, err := client.Act(ctx, request); err != nil {
			t.Fatal(err)
		}
		request.By = CurrentUser()
		if diff := cmp.Diff(request, <-service.acts); diff != "" {
			t.Error(diff)
		}
	}
}

func TestBadRequestsDoNothing(t *testing.T) {
	service := newEcho()
	client, _ := start(t, filepath.Join(shortDir(t), "s"), "", service)
	for _, c := range []struct {
		method, target, body string
		code                 int
	}{
		{"GET", "/v1/pause", "", 405},
		{"GET", "/v2/status", "", 404},
		{"GET", "/v1/history?since=yesterday", "", 400},
		{"GET", "/v1/why?kind=cm", "", 400},
		{"POST", "/v1/approve", `{"id":"1","object":[]}`, 400},
		{"POST", "/v1/approve", `{"id":"1"} {"objects":[]}`, 400},
		{"POST", "/v1/approve", `{"id":"1","by":"someone else"}`, 400},
		{"POST", "/v1/detach?dryRun=true", "", 400},
		{"POST", "/v1/restore", `{"identity":"` + strings.Repeat("a", maxRequestBytes) + `"}`, 400},
	} {
		_, err := client.send(t.Context(), c.method, c.target, []byte(c.body))
		if refusal := new(httpError); !errors.As(err, &refusal) || refusal.code != c.code {
			t.Errorf("%s %s %.40s: got %v, want %d", c.method, c.target, c.body, err, c.code)
		}
	}
	if len(service.acts) > 0 {
		t.Errorf("%+v reached the engine", <-service.acts)
	}
}

func TestWatchStreamsUntilTheDaemonStops(t *testing.T) {
	service := newEcho()
	client, stop := start(t, filepath.Join(shortDir(t), "s"), "", service)
	service.reports <- model.Report{Revision: "1"}
	seen := ""
	err := client.Watch(t.Context(), func(r model.Report) error {
		if seen += r.Revision; seen == "1" {
			service.reports <- model.Report{Revision: "2"}
		} else {
			stop()
		}
		return nil
	})
	if err != nil || seen != "12" {
		t.Errorf("saw %q, then %v", seen, err)
	}
}

func TestPartOfABackupIsAnError(t *testing.T) {
	service := newEcho()
	service.backup = func(w io.Writer) error {
		_, err := w.Write(make([]byte, 1<<20))
		return errors.Join(err, errors.New("input/output error"))
	}
	client, _ := start(t, filepath.Join(shortDir(t), "s"), "", service)
	wantError(t, client.Backup(t.Context(), io.Discard), "did not finish its answer")
}

func TestListen(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	dir := shortDir(t)
	path := filepath.Join(dir, "s")
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	stale.SetUnlinkOnClose(false)
	stale.Close()
	long := filepath.Join(dir, strings.Repeat("x", 120))
	for _, nobody := range []string{path, filepath.Join(dir, "absent"), long} {
		if _, err := Dial(t.Context(), nobody); !errors.Is(err, ErrNoDaemon) {
			t.Errorf("Dial(%s): %v", nobody, err)
		}
	}

	client, stop := start(t, path, "", newEcho())
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o660 {
		t.Errorf("the socket is %v, %v", info, err)
	}
	_, err = Listen(path, "")
	wantError(t, err, "another process is listening")
	if _, err := client.Status(t.Context()); err != nil {
		t.Errorf("the first daemon lost its socket: %v", err)
	}
	stop()
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the socket outlived the daemon: %v", err)
	}

	if err := os.WriteFile(path, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = Listen(path, "")
	wantError(t, err, "not a socket")
	if kept, _ := os.ReadFile(path); string(kept) != "mine" {
		t.Error("a file was replaced")
	}
	_, err = Listen(long, "")
	wantError(t, err, "set `socket` to a shorter one")
	_, err = Listen(filepath.Join(dir, "g"), "unwind-no-such-group")
	wantError(t, err, "socketGroup")
}

func TestMonitorServesNothingElse(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ServeMonitor(listener, monitor, slog.New(slog.DiscardHandler))()
	for path, want := range map[string]int{"/metrics": 200, "/healthz": 503, "/v1/status": 404, "/v1/pause": 404} {
		response, err := http.Get("http://" + listener.Addr().String() + path)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s: %d, want %d", path, response.StatusCode, want)
		}
	}
}

// TestMain lets the test binary stand in for another user's command.
func TestMain(m *testing.M) {
	path := os.Getenv("UNWIND_TEST_CALL")
	if path == "" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	client, err := Dial(ctx, path)
	if err != nil {
		fmt.Printf("denied=%t absent=%t", errors.Is(err, fs.ErrPermission), errors.Is(err, ErrNoDaemon))
		return
	}
	_, readErr := client.Status(ctx)
	receipt, actErr := client.Act(ctx, model.Request{Verb: model.VerbPause})
	fmt.Printf("read=%t act=%t backup=%t by=%s", readErr == nil, actErr == nil, client.Backup(ctx, io.Discard) == nil, receipt.Message)
}

func TestWhoMayAct(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can run a caller as another user")
	}
	const uid, group = 54321, 54400
	dir := shortDir(t)
	caller, closed, shared := filepath.Join(dir, "caller"), filepath.Join(dir, "closed"), filepath.Join(dir, "shared")
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	binary, err := os.ReadFile(self)
	if err := errors.Join(err, os.WriteFile(caller, binary, 0o755), os.Chmod(caller, 0o755), os.Chmod(dir, 0o755)); err != nil {
		t.Fatal(err)
	}
	start(t, closed, "", newEcho())
	start(t, shared, strconv.Itoa(group), newEcho())
	var many []uint32
	for gid := range uint32(100) {
		many = append(many, group-gid)
	}
	const acts = "read=true act=true backup=true by=uid 54321"
	for _, c := range []struct {
		socket string
		gid    uint32
		groups []uint32
		want   string
	}{
		{closed, uid, nil, "denied=true absent=false"},
		{closed, uint32(os.Getegid()), nil, "read=true act=false backup=false by="},
		{shared, uid, nil, "denied=true absent=false"},
		{shared, group, nil, acts},
		{shared, uid, []uint32{group}, acts},
		{shared, uid, many, acts},
	} {
		cmd := exec.Command(caller)
		cmd.Dir, cmd.Env = dir, []string{"UNWIND_TEST_CALL=" + c.socket}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: c.gid, Groups: c.groups}}
		if out, err := cmd.Output(); err != nil || string(out) != c.want {
			t.Errorf("%s with gid %d and %d more: %q, %v; want %q", c.socket, c.gid, len(c.groups), out, err, c.want)
		}
	}
}
