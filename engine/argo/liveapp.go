package argo

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unique"

	"unwind/engine/model"
)

const (
	deletionApprovedAnnotation = "argocd.argoproj.io/deletion-approved"
	refreshAnnotation          = "argocd.argoproj.io/refresh"
	skipReconcileAnnotation    = "argocd.argoproj.io/skip-reconcile"
	statusUnknown              = "Unknown"
	// maxMessage bounds what is kept of a message of Argo CD's, which can hold a whole command's output.
	maxMessage = 300
)

type applicationStatus struct {
	Conditions  []condition `json:"conditions"`
	SourceType  string      `json:"sourceType"`
	SourceTypes []string    `json:"sourceTypes"`
	Health      health      `json:"health"`
	Resources   []struct {
		Health          health `json:"health"`
		Group           string `json:"group"`
		Kind            string `json:"kind"`
		Namespace       string `json:"namespace"`
		Name            string `json:"name"`
		Status          string `json:"status"`
		Hook            bool   `json:"hook"`
		RequiresPruning bool   `json:"requiresPruning"`
	} `json:"resources"`
	Sync struct {
		Status     string          `json:"status"`
		Revision   string          `json:"revision"`
		Revisions  []string        `json:"revisions"`
		ComparedTo recordedSources `json:"comparedTo"`
	} `json:"sync"`
	ReconciledAt string `json:"reconciledAt"`
	// History has successful whole syncs only, oldest first. OperationState
	// cannot stand in for it in general: it also has dry runs and partial syncs.
	History        []syncRecord `json:"history"`
	OperationState struct {
		Phase     string `json:"phase"`
		Message   string `json:"message"`
		Operation struct {
			InitiatedBy *initiator `json:"initiatedBy"`
			Sync        struct {
				DryRun      bool     `json:"dryRun"`
				SyncOptions []string `json:"syncOptions"`
				// Manifests are set by `argocd app sync --local`. They may hold Secrets, so they are only counted.
				Manifests []ignored  `json:"manifests"`
				Resources []struct{} `json:"resources"`
			} `json:"sync"`
		} `json:"operation"`
		SyncResult *struct {
			syncRecord
			// Resources has a line for each task of the sync, also for what it was told not to prune.
			Resources []taskResult `json:"resources"`
		} `json:"syncResult"`
	} `json:"operationState"`
}

type health struct {
	Status string `json:"status"`
}

type syncRecord struct {
	Revision    string     `json:"revision"`
	Revisions   []string   `json:"revisions"`
	InitiatedBy *initiator `json:"initiatedBy"`
	recordedSources
}

type syncTask struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

type taskResult struct {
	syncTask
	// Status is Synced for what the sync applied, and Pruned or PruneSkipped for what Git did not declare.
	Status string `json:"status"`
}

// ignored is a JSON value of any type.
type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

type initiator struct {
	Automated bool `json:"automated"`
}

type recordedSources struct {
	Source  model.Source   `json:"source"`
	Sources []model.Source `json:"sources"`
}

func (r recordedSources) list() []model.Source {
	if len(r.Sources) == 0 && r.Source.RepoURL != "" {
		return []model.Source{r.Source}
	}
	return r.Sources
}

// ParseLiveApp reads an Application as a cluster served it. It is never nil; if
// Invalid is set, the other fields hold what could be read.
func ParseLiveApp(json []byte) *model.LiveApp {
	var doc struct {
		Metadata  objectMeta        `json:"metadata"`
		Operation *struct{}         `json:"operation"`
		Spec      applicationSpec   `json:"spec"`
		Status    applicationStatus `json:"status"`
	}
	malformed := Decode(json, &doc)
	status := &doc.Status
	app := &model.LiveApp{
		Spec:            doc.Spec.neutral(),
		SyncStatus:      status.Sync.Status,
		Compared:        revisions(status.Sync.Revisions, status.Sync.Revision),
		Plugin:          status.SourceType == "Plugin" || slices.Contains(status.SourceTypes, "Plugin"),
		Syncing:         doc.Operation != nil || status.operationRuns(),
		ComparedSources: status.Sync.ComparedTo.list(),
		SyncListsTasks:  status.syncListsTasks(),
		CompareError:    status.compareError(),
		Finalizers:      SortFinalizers(doc.Metadata.Finalizers),
	}
	if err := cmp.Or(malformed, doc.Spec.check()); err != nil {
		app.Invalid = err.Error()
	}
	_, app.Refresh = doc.Metadata.Annotations[refreshAnnotation]
	// A value that does not parse counts as unset, in Argo CD too.
	app.SkipReconcile, _ = strconv.ParseBool(doc.Metadata.Annotations[skipReconcileAnnotation])
	app.ReconciledAt, _ = time.Parse(time.RFC3339, status.ReconciledAt)
	if op := &status.OperationState; op.Phase != "Succeeded" {
		app.SyncMessage = excerpt(op.Message)
	}
	if at, err := time.Parse(time.RFC3339, doc.Metadata.Annotations[deletionApprovedAnnotation]); err == nil {
		app.DeletionApproved = at
	}
	for _, c := range status.Conditions {
		if strings.HasSuffix(c.Type, "Error") {
			app.Errors = append(app.Errors, cmp.Or(c.Message, c.Type))
		}
	}
	app.Health = intern(status.Health.Status)
	app.Resources = status.resources(app.Invalid == "" && status.compared())
	if last := status.lastSync(); last != nil {
		app.Synced = revisions(last.Revisions, last.Revision)
		app.SyncedSources, app.SyncedByHand = last.list(), last.InitiatedBy != nil && !last.InitiatedBy.Automated
	}
	return app
}

// compared reports whether requiresPruning means anything: when rendering
// fails, Argo CD sets it on every object.
func (s *applicationStatus) compared() bool {
	return s.compareError() == "" && s.Sync.Status != "" && s.Sync.Status != statusUnknown
}

// compareError takes any error but a sync's for a failed comparison, also one of a type that is new.
func (s *applicationStatus) compareError() string {
	for _, c := range s.Conditions {
		if strings.HasSuffix(c.Type, "Error") && c.Type != "SyncError" {
			return excerpt(cmp.Or(c.Message, c.Type))
		}
	}
	return ""
}

func (s *applicationStatus) operationRuns() bool {
	return !slices.Contains([]string{"", "Succeeded", "Failed", "Error"}, s.OperationState.Phase)
}

// excerpt gives the start of a message, on one line. It stops where a failed
// apply goes on to quote the object, which may be a Secret.
func excerpt(message string) string {
	for _, start := range []string{"{", "map[", "Invalid value"} {
		message, _, _ = strings.Cut(message, start)
	}
	runes := []rune(model.Redact(strings.Join(strings.Fields(message), " ")))
	if len(runes) > maxMessage {
		return string(runes[:maxMessage]) + "…"
	}
	return string(runes)
}

func (s *applicationStatus) resources(compared bool) []model.AppResource {
	if len(s.Resources) == 0 {
		return nil
	}
	resources, tasks := make([]model.AppResource, len(s.Resources)), sync.OnceValue(s.tasksOfLastSync)
	for i, r := range s.Resources {
		kind := model.GroupKind{Group: intern(r.Group), Kind: intern(r.Kind)}.Canonical()
		// After a failed comparison requiresPruning means nothing, so all that is listed may be wanted.
		prunable := r.RequiresPruning && !r.Hook && compared && r.Status != statusUnknown
		wanted := !prunable && !r.Hook
		resources[i] = model.AppResource{
			Ref:    model.Ref{GroupKind: kind, Namespace: intern(r.Namespace), Name: r.Name},
			Wanted: wanted, Prunable: prunable, Health: intern(r.Health.Status), OutOfSync: wanted && r.Status != "" && r.Status != "Synced",
		}
		if prunable && s.syncListsTasks() {
			status, considered := tasks()[syncTask{r.Group, r.Kind, r.Namespace, r.Name}]
			resources[i].Overlooked, resources[i].AppliedByLastSync = !considered, status == "Synced"
		}
	}
	return resources
}

// syncListsTasks reports whether the last operation is a successful whole sync, and says what it considered.
func (s *applicationStatus) syncListsTasks() bool {
	op := &s.OperationState
	// Only with this option can a sync have had no task at all.
	return s.lastOperationSyncedAll() && op.SyncResult != nil &&
		(len(op.SyncResult.Resources) > 0 || slices.Contains(op.Operation.Sync.SyncOptions, "ApplyOutOfSyncOnly=true"))
}

// tasksOfLastSync gives the status of each task.
func (s *applicationStatus) tasksOfLastSync() map[syncTask]string {
	tasks := map[syncTask]string{}
	for _, task := range s.OperationState.SyncResult.Resources {
		tasks[task.syncTask] = task.Status
	}
	return tasks
}

func (s *applicationStatus) lastOperationSyncedAll() bool {
	op := &s.OperationState
	return op.Phase == "Succeeded" && !op.Operation.Sync.DryRun && len(op.Operation.Sync.Resources) == 0
}

func (s *applicationStatus) lastSync() *syncRecord {
	op := &s.OperationState
	switch {
	case s.lastOperationSyncedAll() && len(op.Operation.Sync.Manifests) > 0:
		return nil // It is on record with a revision, but applied someone's own files.
	case s.lastOperationSyncedAll() && op.SyncResult != nil:
		op.SyncResult.InitiatedBy = op.Operation.InitiatedBy
		return &op.SyncResult.syncRecord
	case len(s.History) > 0:
		return &s.History[len(s.History)-1]
	}
	return nil
}

func revisions(several []string, single string) []string {
	if len(several) == 0 && single != "" {
		return []string{single}
	}
	return several
}

func intern(s string) string { return unique.Make(s).Value() }
