package argo

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unique"

	"unwind/engine/model"
)

const (
	deletionApprovedAnnotation = "argocd.argoproj.io/deletion-approved"
	refreshAnnotation          = "argocd.argoproj.io/refresh"
	statusUnknown              = "Unknown"
)

type applicationStatus struct {
	Conditions  []condition `json:"conditions"`
	SourceType  string      `json:"sourceType"`
	SourceTypes []string    `json:"sourceTypes"`
	Resources   []struct {
		Group           string `json:"group"`
		Kind            string `json:"kind"`
		Namespace       string `json:"namespace"`
		Name            string `json:"name"`
		Status          string `json:"status"`
		Hook            bool   `json:"hook"`
		RequiresPruning bool   `json:"requiresPruning"`
	} `json:"resources"`
	Sync struct {
		Status    string   `json:"status"`
		Revision  string   `json:"revision"`
		Revisions []string `json:"revisions"`
	} `json:"sync"`
	// History has successful whole syncs only, oldest first. OperationState
	// cannot stand in for it in general: it also has dry runs and partial syncs.
	History        []syncRecord `json:"history"`
	OperationState struct {
		Phase     string `json:"phase"`
		Operation struct {
			Sync struct {
				DryRun    bool       `json:"dryRun"`
				Resources []struct{} `json:"resources"`
			} `json:"sync"`
		} `json:"operation"`
		SyncResult *syncRecord `json:"syncResult"`
	} `json:"operationState"`
}

type syncRecord struct {
	Revision  string         `json:"revision"`
	Revisions []string       `json:"revisions"`
	Source    model.Source   `json:"source"`
	Sources   []model.Source `json:"sources"`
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
		Spec:       doc.Spec.neutral(),
		SyncStatus: status.Sync.Status,
		Compared:   revisions(status.Sync.Revisions, status.Sync.Revision),
		Plugin:     status.SourceType == "Plugin" || slices.Contains(status.SourceTypes, "Plugin"),
		Syncing:    doc.Operation != nil,
		Finalizers: SortFinalizers(doc.Metadata.Finalizers),
	}
	if err := cmp.Or(malformed, doc.Spec.check()); err != nil {
		app.Invalid = err.Error()
	}
	_, app.Refresh = doc.Metadata.Annotations[refreshAnnotation]
	if at, err := time.Parse(time.RFC3339, doc.Metadata.Annotations[deletionApprovedAnnotation]); err == nil {
		app.DeletionApproved = at
	}
	for _, c := range status.Conditions {
		if strings.HasSuffix(c.Type, "Error") {
			app.Errors = append(app.Errors, cmp.Or(c.Message, c.Type))
		}
	}
	app.Resources = status.resources(app.Invalid == "" && status.compared())
	if last := status.lastSync(); last != nil {
		app.Synced = revisions(last.Revisions, last.Revision)
		app.SyncedSources = last.Sources
		if len(last.Sources) == 0 && last.Source.RepoURL != "" {
			app.SyncedSources = []model.Source{last.Source}
		}
	}
	return app
}

// compared reports whether requiresPruning means anything: when rendering
// fails, Argo CD sets it on every object.
func (s *applicationStatus) compared() bool {
	failed := slices.ContainsFunc(s.Conditions, func(c condition) bool {
		return c.Type == "ComparisonError" || c.Type == "InvalidSpecError"
	})
	return !failed && s.Sync.Status != "" && s.Sync.Status != statusUnknown
}

func (s *applicationStatus) resources(compared bool) []model.AppResource {
	if len(s.Resources) == 0 {
		return nil
	}
	resources := make([]model.AppResource, len(s.Resources))
	for i, r := range s.Resources {
		kind := model.GroupKind{Group: intern(r.Group), Kind: intern(r.Kind)}.Canonical()
		resources[i] = model.AppResource{
			Ref:      model.Ref{GroupKind: kind, Namespace: intern(r.Namespace), Name: r.Name},
			Wanted:   !r.RequiresPruning && !r.Hook,
			Prunable: r.RequiresPruning && !r.Hook && compared && r.Status != statusUnknown,
		}
	}
	return resources
}

func (s *applicationStatus) lastSync() *syncRecord {
	op := &s.OperationState
	whole := !op.Operation.Sync.DryRun && len(op.Operation.Sync.Resources) == 0
	switch {
	case op.Phase == "Succeeded" && whole && op.SyncResult != nil:
		return op.SyncResult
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
