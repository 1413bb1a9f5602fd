package controlplane

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: Metadata, users: [` + ControllerUser + `], verbs: [delete]}
- {level: None, users: [` + ControllerUser + `, "system:apiserver"]}
- {level: Request, verbs: [delete]}
- {level: Metadata}
`

// Request is one entry of the audit log. Of the controller manager's requests
// only the DELETEs are there.
type Request struct {
	User, Verb, URI                               string
	Group, Resource, Subresource, Namespace, Name string
	Code                                          int
	Received, Answered                            time.Time
	// Aborted means that the handler gave up, as it does when the client goes away.
	Aborted bool
	// Propagation and the preconditions are a DELETE's options.
	Propagation, UID, ResourceVersion string
}

// IsWrite reports whether the request could change the cluster. Access reviews
// cannot.
func (r Request) IsWrite() bool {
	review := r.Group == "authorization.k8s.io" || r.Group == "authentication.k8s.io"
	return !review && !slices.Contains([]string{"get", "list", "watch"}, r.Verb)
}

func (r Request) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s %s: %d %s", r.User, r.Verb, r.URI, r.Code, r.Propagation))
}

type auditLog struct {
	mu       sync.Mutex
	offset   int64
	requests []Request
}

// Requests gives what a user has asked so far, in order of arrival. The API
// server must be running.
func (p *Plane) Requests(user string) ([]Request, error) {
	// An entry is written after its reply, so wait for that of a later request.
	marker := "/livez/ping?marker=" + rand.Text()
	if err := p.request(http.MethodGet, marker, ""); err != nil {
		return nil, err
	}
	log := &p.audit
	log.mu.Lock()
	defer log.mu.Unlock()
	isMarker := func(r Request) bool { return r.URI == marker }
	for deadline := time.Now().Add(patience); !slices.ContainsFunc(log.requests, isMarker); time.Sleep(5 * time.Millisecond) {
		if err := log.readOn(p.path("audit.log")); err != nil {
			return nil, err
		}
		if time.Now().After(deadline) {
			return nil, errors.New("the audit log is not being written")
		}
	}
	var found []Request
	for _, r := range log.requests {
		if r.User == user {
			found = append(found, r)
		}
	}
	slices.SortStableFunc(found, func(a, b Request) int { return a.Received.Compare(b.Received) })
	return found, nil
}

func (l *auditLog) readOn(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		l.offset += int64(len(line))
		var event auditEvent
		if err := json.Unmarshal(line, &event); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		// A watch is logged twice, and counts from when it starts.
		if event.Verb != "watch" || event.Stage == "ResponseStarted" {
			l.requests = append(l.requests, event.request())
		}
	}
}

type auditEvent struct {
	Stage, Verb, RequestURI                  string
	User                                     struct{ Username string }
	ObjectRef                                struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	ResponseStatus                           struct{ Code int }
	RequestReceivedTimestamp, StageTimestamp time.Time
	RequestObject                            struct {
		PropagationPolicy string
		Preconditions     struct{ UID, ResourceVersion string }
	}
}

func (e auditEvent) request() Request {
	object, options := e.ObjectRef, e.RequestObject
	return Request{
		User: e.User.Username, Verb: e.Verb, URI: e.RequestURI, Code: e.ResponseStatus.Code, Aborted: e.Stage == "Panic",
		Group: object.APIGroup, Resource: object.Resource, Subresource: object.Subresource,
		Namespace: object.Namespace, Name: object.Name,
		Received: e.RequestReceivedTimestamp, Answered: e.StageTimestamp,
		Propagation: options.PropagationPolicy, UID: options.Preconditions.UID,
		ResourceVersion: options.Preconditions.ResourceVersion,
	}
}
