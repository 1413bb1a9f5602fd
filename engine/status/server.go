// Package status serves an engine.Service as HTTP and JSON on a Unix socket,
// and is that socket's client.
package status

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"unwind/engine"
	"unwind/engine/model"
	"unwind/internal/show"
)

// stopTimeout is how long requests get to end after they are cancelled.
const stopTimeout = 5 * time.Second

// Monitor is what scrapers and probes may see.
type Monitor struct {
	Metrics http.Handler
	// Health fails while the loop is not turning.
	Health func() error
}

// Serve answers on the socket until stop is called, which removes the socket.
func (s *Socket) Serve(service engine.Service, monitor Monitor, log *slog.Logger) (stop func()) {
	h := &handler{service: service, monitor: monitor, access: s.access}
	stopServing := serve(s.listener, h.mux(append(h.monitorRoutes(), h.serviceRoutes()...)), log)
	return func() {
		s.unlink()
		stopServing()
	}
}

// ServeMonitor answers /metrics and /healthz, and nothing else, until stop is called.
func ServeMonitor(listener net.Listener, monitor Monitor, log *slog.Logger) (stop func()) {
	h := &handler{monitor: monitor}
	return serve(listener, h.mux(h.monitorRoutes()), log)
}

type connKey struct{}

func serve(listener net.Listener, handler http.Handler, log *slog.Logger) (stop func()) {
	requests, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog:    slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		BaseContext: func(net.Listener) context.Context { return requests },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("stopped answering", "address", listener.Addr().String(), "error", err)
		}
	}()
	return func() {
		cancel()
		ctx, done := context.WithTimeout(context.Background(), stopTimeout)
		defer done()
		if server.Shutdown(ctx) != nil {
			server.Close()
		}
	}
}

type handler struct {
	service engine.Service
	monitor Monitor
	access  access
}

// route is one request that the server answers. An error that it returns must
// come before its first write.
type route struct {
	method, path string
	answer       func(http.ResponseWriter, *http.Request) error
}

func (h *handler) mux(routes []route) http.Handler {
	mux := http.NewServeMux()
	for _, rt := range routes {
		mux.HandleFunc(rt.method+" "+rt.path, func(w http.ResponseWriter, r *http.Request) {
			if err := rt.answer(w, r); err != nil {
				fail(w, err)
			}
		})
		mux.HandleFunc(rt.path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", rt.method)
			fail(w, &httpError{http.StatusMethodNotAllowed, "use " + rt.method + " for " + rt.path})
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, &httpError{http.StatusNotFound, "nothing is served at " + r.URL.Path})
	})
	return mux
}

// authorize names the caller, if the caller may act.
func (h *handler) authorize(r *http.Request) (string, error) {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	caller, err := peerOf(conn)
	if err != nil {
		return "", &httpError{http.StatusForbidden, "cannot tell who is calling: " + err.Error()}
	}
	if !h.access.permits(caller) {
		return "", &httpError{http.StatusForbidden, fmt.Sprintf(
			"%s may read but not act; run this as root, as the daemon's user, or as a member of socketGroup", caller)}
	}
	return caller.String(), nil
}

// httpError is an error as it crosses the socket, in either direction.
type httpError struct {
	code    int
	Message string `json:"error"`
}

func (e *httpError) Error() string { return e.Message }

func (e *httpError) Is(target error) bool { return target == model.ErrRequest && e.code/100 == 4 }

func badRequest(format string, args ...any) error {
	return &httpError{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func fail(w http.ResponseWriter, err error) {
	answer := &httpError{http.StatusInternalServerError, err.Error()}
	if !errors.As(err, &answer) && errors.Is(err, model.ErrRequest) {
		answer.code = http.StatusBadRequest
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(answer.code)
	_ = show.JSONLine(w, answer) // fails only if the caller has left
}
