package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"unwind/engine/model"
)

// appStatus is what Argo CD knows of an Application. Without a comparison it is empty.
type appStatus struct {
	compared target
	// failed means that the last comparison could not render the app.
	failed    bool
	resources []resource
	// operation is the last sync that was started, and synced the last one that succeeded.
	operation, synced target
	phase             string
	// tasks are what the last sync applied, and what it would have pruned.
	tasks        []resource
	reconciledAt time.Time
}

// The phases of an operation.
const (
	phaseRunning   = "Running"
	phaseSucceeded = "Succeeded"
	phaseFailed    = "Failed"
)

// target is what Argo CD compares with, or syncs to.
type target struct {
	at   *commit
	spec *AppSpec
}

// resource is a line of status.resources.
type resource struct {
	ref             model.Ref
	inSync          bool
	requiresPruning bool
}

func (s *appStatus) equal(other *appStatus) bool {
	return s.compared == other.compared && s.failed == other.failed && slices.Equal(s.resources, other.resources) &&
		s.operation == other.operation && s.synced == other.synced && s.phase == other.phase && slices.Equal(s.tasks, other.tasks)
}

// hasMoreToDoThanPrune reports whether the last comparison found something to apply.
func (s *appStatus) hasMoreToDoThanPrune() bool {
	return slices.ContainsFunc(s.resources, func(r resource) bool { return !r.inSync && !r.requiresPruning })
}

func (s *appStatus) syncStatus(inSync bool) string {
	switch {
	case s.failed:
		return "Unknown"
	case inSync:
		return "Synced"
	}
	return "OutOfSync"
}

// json gives the members that Argo CD adds to an Application, each with a comma before it.
// They go through unwind's own parser, as a cluster's do.
func (s *appStatus) json() string {
	if s.compared.at == nil {
		return ""
	}
	var b strings.Builder
	if s.phase == phaseRunning {
		fmt.Fprintf(&b, `,"operation":{"sync":{"revision":%q}}`, s.operation.at.id)
	}
	revision, inSync := s.compared.at.id, !slices.ContainsFunc(s.resources, func(r resource) bool { return !r.inSync })
	if s.failed {
		revision = s.compared.spec.Revision
	}
	fmt.Fprintf(&b, `,"status":{"reconciledAt":%q,"sync":{"status":%q,"revision":%q,"comparedTo":{%s,%s}},"resources":[`,
		s.reconciledAt.Format(time.RFC3339), s.syncStatus(inSync), revision, s.compared.spec.destinationJSON(), s.compared.spec.sourceJSON())
	for i, r := range s.resources {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteString("{" + r.json(s.syncStatus(r.inSync)))
		if r.requiresPruning {
			b.WriteString(`,"requiresPruning":true`)
		}
		b.WriteByte('}')
	}
	b.WriteByte(']')
	if s.failed {
		b.WriteString(`,"conditions":[{"type":"ComparisonError","message":"Failed to load target state"}]`)
	}
	if s.synced.at != nil {
		b.WriteString(`,"history":[{` + s.synced.json() + `}]`)
	}
	if s.operation.at != nil {
		fmt.Fprintf(&b, `,"operationState":{"phase":%q,"operation":{"sync":{"revision":%q}},"syncResult":{%s,"resources":[%s]}}`,
			s.phase, s.operation.at.id, s.operation.json(), s.tasksJSON())
	}
	return b.String() + "}"
}

func (s *appStatus) tasksJSON() string {
	var lines []string
	for _, task := range s.tasks {
		status := "Synced"
		if task.requiresPruning {
			status = "PruneSkipped"
		}
		lines = append(lines, "{"+task.json(status)+"}")
	}
	return strings.Join(lines, ",")
}

func (r resource) json(status string) string {
	return `"group":"` + r.ref.Group + `","kind":"` + r.ref.Kind + `","namespace":"` + r.ref.Namespace + `","name":"` + r.ref.Name + `","status":"` + status + `"`
}

func (t target) json() string { return `"revision":"` + t.at.id + `",` + t.spec.sourceJSON() }
