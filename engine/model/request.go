package model

import (
	"errors"
	"strings"
)

// ErrRequest is wrapped by errors that the request itself caused, such as an
// unknown id.
var ErrRequest = errors.New("refused")

// Selector is an object as a person names it: KIND/NAME, where KIND is a kind,
// a resource or a short name, with or without ".group", in any case.
type Selector struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	Cluster   string `json:"cluster,omitempty"`
}

func (s Selector) String() string { return s.Kind + "/" + s.Name }

// MatchesKind reports whether the selector names kind; api may be nil.
func (s Selector) MatchesKind(kind GroupKind, api *API) bool {
	name, group, grouped := strings.Cut(s.Kind, ".")
	if grouped && !strings.EqualFold(group, kind.Group) {
		return false
	}
	names := []string{kind.Kind, kind.Kind + "s"}
	if kind == KindApplication {
		names = append(names, "app")
	}
	if api != nil {
		names = append(append(names, api.Kinds[kind].Resource), api.Kinds[kind].ShortNames...)
	}
	for _, candidate := range names {
		if candidate != "" && strings.EqualFold(candidate, name) {
			return true
		}
	}
	return false
}

// PlanRequest asks for a plan. Without Rev it reads the configured revisions.
type PlanRequest struct {
	Rev string `json:"rev,omitempty"`
	// Source names the source that Rev is for; by default it is the first, with
	// every other source that follows the same branch.
	Source string `json:"source,omitempty"`
}

// Verb is something a person tells unwind to do.
type Verb string

// The verbs. Restore, Release and Detach write to a cluster.
const (
	VerbApprove Verb = "approve"
	VerbKeep    Verb = "keep"
	VerbPause   Verb = "pause"
	VerbResume  Verb = "resume"
	VerbSync    Verb = "sync"
	VerbRestore Verb = "restore"
	VerbRelease Verb = "release"
	VerbForget  Verb = "forget"
	VerbDetach  Verb = "detach"
)

// Request is one act.
type Request struct {
	Verb Verb `json:"-"`
	// By is set by whoever knows the caller, never by the caller.
	By string `json:"-"`

	// ID is the removal, for approve, keep and restore.
	ID RemovalID `json:"id,omitempty"`
	// Objects narrow ID. They stand alone for keep and release, and narrow detach.
	Objects []Selector `json:"objects,omitempty"`
	// Finalizer is what release takes off.
	Finalizer string `json:"finalizer,omitempty"`
	// Cluster is what forget drops; it narrows detach.
	Cluster string `json:"cluster,omitempty"`
	// Identity holds age identities, for restoring Secrets.
	Identity string `json:"identity,omitempty"`
	// DryRun makes detach only say what it would do.
	DryRun bool `json:"dryRun,omitempty"`
}

// Receipt is what an act did.
type Receipt struct {
	Message string `json:"message"`
	// Items are the objects acted on; each one's Detail says what happened to it.
	Items []Item `json:"items"`
	// Notes are warnings that the person should read.
	Notes []string `json:"notes,omitempty"`
	// Incomplete means that some of it failed.
	Incomplete bool `json:"incomplete,omitempty"`
}
