package servers

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"sync"
	"testing"
)

// HTTP is a server that records what it is asked and can be made to misbehave.
type HTTP struct {
	// URL has no path. CA is the PEM certificate of a TLS server.
	URL string
	CA  []byte

	mu       sync.Mutex
	requests []Request
	override http.Handler
}

// Request is what a client sent.
type Request struct{ Method, Path, Authorization string }

// Serve starts a plain HTTP server.
func Serve(t testing.TB, handler http.Handler) *HTTP { return serve(t, handler, false) }

// ServeTLS starts an HTTPS server.
func ServeTLS(t testing.TB, handler http.Handler) *HTTP { return serve(t, handler, true) }

func serve(t testing.TB, handler http.Handler, secure bool) *HTTP {
	h := &HTTP{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		h.requests = append(h.requests, Request{r.Method, r.URL.Path, r.Header.Get("Authorization")})
		current := h.override
		h.mu.Unlock()
		if current == nil {
			current = handler
		}
		current.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if secure {
		server.StartTLS()
		h.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	} else {
		server.Start()
	}
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	h.URL = server.URL
	return h
}

// Override answers every request with handler; nil ends that.
func (h *HTTP) Override(handler http.Handler) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.override = handler
}

// Requests gives the requests since it was last called.
func (h *HTTP) Requests() []Request {
	h.mu.Lock()
	defer h.mu.Unlock()
	requests := h.requests
	h.requests = nil
	return requests
}

// BasicAuth lets only one user through.
func BasicAuth(user, password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if u, p, _ := r.BasicAuth(); u != user || p != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// RepoPath is where SmartHTTP serves its repository.
const RepoPath = "/team/repo.git"

// SmartHTTP serves the Git repository in dir at RepoPath, with git http-backend.
func SmartHTTP(t testing.TB, dir string) http.Handler {
	program, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	return &cgi.Handler{Path: program, Args: []string{"http-backend"}, Root: RepoPath, Stderr: io.Discard,
		Env: append(gitEnv(), "GIT_PROJECT_ROOT="+dir, "GIT_HTTP_EXPORT_ALL=1")}
}
