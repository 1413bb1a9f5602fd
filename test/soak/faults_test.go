//go:build soak

package soak

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"unwind/test/harness"
)

type faultKind string

const (
	apiThrottles   faultKind = "API 429s"
	apiFails       faultKind = "API 500s"
	apiHangs       faultKind = "API timeouts"
	apiLosesAnswer faultKind = "API writes that succeed but time out"
	watchesExpire  faultKind = "watches expired"
	watchesCut     faultKind = "watches cut"
	gitRestarts    faultKind = "Git server restarts"
	gitFails       faultKind = "Git 429s and 500s"
	gitHangs       faultKind = "Git timeouts"
)

var faultKinds = []faultKind{apiThrottles, apiFails, apiHangs, apiLosesAnswer, watchesExpire, watchesCut, gitRestarts, gitFails, gitHangs}

// faults stands between the daemon and its servers. Faults may overlap.
type faults struct {
	api, git *harness.Proxy

	mu       sync.Mutex
	until    map[faultKind]time.Time
	hits     tally
	gitReads []time.Time
	// doomed dies at its next DELETE; dead is the last process to be killed.
	doomed, dead *harness.Process
}

func newFaults(api, git *harness.Proxy) *faults {
	f := &faults{api: api, git: git, until: map[faultKind]time.Time{}, hits: tally{}}
	api.Inject(f.disturbAPI)
	git.Inject(f.disturbGit)
	return f
}

func (f *faults) begin(kind faultKind, span time.Duration) {
	f.mu.Lock()
	f.until[kind] = time.Now().Add(span)
	f.mu.Unlock()
	switch kind {
	case watchesExpire, watchesCut:
		f.api.Cut()
	case gitRestarts:
		f.git.Cut()
	}
}

func (f *faults) end() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.until)
	f.doomed = nil
}

// strikes reports whether a fault is on and hits this request.
func (f *faults) strikes(kind faultKind, chance float64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Now().After(f.until[kind]) || rand.Float64() >= chance {
		return false
	}
	f.hits["requests hit: "+string(kind)]++
	return true
}

func (f *faults) disturbAPI(w http.ResponseWriter, r *http.Request) bool {
	switch watch := r.URL.Query().Get("watch") == "true"; {
	case r.Method == http.MethodDelete && f.killsDuring(r):
		panic(http.ErrAbortHandler)
	case watch && f.strikes(watchesExpire, 0.8):
		reply(w, http.StatusOK, `{"type": "ERROR", "object": `+status(http.StatusGone, "Expired")+"}\n")
	case f.strikes(apiThrottles, 0.6):
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusTooManyRequests, "TooManyRequests")
	case f.strikes(apiFails, 0.6):
		refuse(w, http.StatusInternalServerError, "InternalError")
	case f.strikes(apiHangs, 0.5):
		hang(r)
		refuse(w, http.StatusGatewayTimeout, "Timeout")
	case r.Method != http.MethodGet && f.strikes(apiLosesAnswer, 1):
		f.api.Swallow(r)
		refuse(w, http.StatusGatewayTimeout, "Timeout")
	default:
		return false
	}
	return true
}

func (f *faults) disturbGit(w http.ResponseWriter, r *http.Request) bool {
	switch {
	case f.strikes(gitRestarts, 1):
		// The port stays bound, or another program could take it.
		panic(http.ErrAbortHandler)
	case f.strikes(gitFails, 0.4):
		w.WriteHeader(http.StatusTooManyRequests)
	case f.strikes(gitFails, 0.6):
		w.WriteHeader(http.StatusInternalServerError)
	case f.strikes(gitHangs, 0.7):
		hang(r)
		w.WriteHeader(http.StatusGatewayTimeout)
	default:
		if strings.HasSuffix(r.URL.Path, "/info/refs") {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.gitReads = append(f.gitReads, time.Now())
		}
		return false
	}
	return true
}

// gitReadsBetween counts how often the Git server told the daemon its branches.
func (f *faults) gitReadsBetween(from, to time.Time) (count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, read := range f.gitReads {
		if read.After(from) && read.Before(to) {
			count++
		}
	}
	return count
}

func (f *faults) kill(p *harness.Process) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.killLocked(p, "kills: at a random moment")
}

func (f *faults) killAtNextDelete(p *harness.Process) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.doomed = p
}

// killsDuring kills a doomed daemon just before its DELETE lands, or just after.
func (f *faults) killsDuring(r *http.Request) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.doomed == nil {
		return false
	}
	if rand.IntN(3) > 0 {
		f.api.Swallow(r)
	}
	f.killLocked(f.doomed, "kills: during a DELETE")
	return true
}

func (f *faults) killLocked(p *harness.Process, how string) {
	f.doomed = nil
	if f.dead != p {
		f.dead = p
		f.hits[how]++
		p.Kill()
	}
}

func (f *faults) killed(p *harness.Process) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.dead == p
}

func hang(r *http.Request) {
	select {
	case <-r.Context().Done():
	case <-time.After(rand.N(15 * time.Second)):
	}
}

func status(code int, reason string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "reason": %q, "message": "injected fault"}`, code, reason)
}

func refuse(w http.ResponseWriter, code int, reason string) { reply(w, code, status(code, reason)) }

func reply(w http.ResponseWriter, code int, body string) {
	w.Header().Set("Content-Type", "application/json")
	harness.Answer(code, body)(w, nil)
}
