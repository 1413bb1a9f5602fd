//go:build peers

package peers

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"unwind/test/controlplane"
	"unwind/test/harness"
	"unwind/test/peers/internal/history"
)

const (
	hookAnnotation     = "argocd.argoproj.io/hook"
	skipAnnotation     = "argocd.argoproj.io/skip-reconcile"
	approvedAnnotation = "argocd.argoproj.io/deletion-approved"
)

// live is an object of a history. If it is an Application, appFields say what
// Argo CD is doing with it.
type live struct {
	harness.Object
	appFields
}

type appFields struct {
	Operation *struct{}
	Spec      struct {
		SyncPolicy struct{ SyncOptions []string }
	}
	Status struct {
		Conditions     []condition
		Sync           struct{ Status string }
		Resources      []resourceStatus
		OperationState struct {
			Phase, Message, StartedAt string
			Operation                 struct {
				InitiatedBy struct{ Automated bool }
				Sync        struct{ Resources []struct{} }
			}
			SyncResult struct {
				Revision  string
				Resources []resourceResult
			}
		}
	}
}

type condition struct{ Type string }

type resourceStatus struct {
	Name                                                string
	RequiresPruning, RequiresDeletionConfirmation, Hook bool
}

type resourceResult struct{ Kind, Namespace, Name, HookPhase string }

func parseLive(o *unstructured.Unstructured) live {
	parsed := live{Object: harness.Object{Unstructured: o}}
	// What the API server has sent is well-formed.
	data, _ := o.MarshalJSON()
	_ = json.Unmarshal(data, &parsed.appFields)
	return parsed
}

func (l live) terminating() bool { return l.GetDeletionTimestamp() != nil }
func (l live) skipped() bool     { return l.GetAnnotations()[skipAnnotation] != "" }
func (l live) isSet() bool       { return l.GetKind() == "ApplicationSet" }

func (l live) has(conditionType string) bool {
	return slices.Contains(l.Status.Conditions, condition{conditionType})
}

// hasOption reports whether the object exists, and is annotated with an option of history.Object.
func (l live) hasOption(option string) bool {
	key := "argocd.argoproj.io/sync-options"
	if option == history.HelmKeep {
		key = "helm.sh/resource-policy"
	}
	return l.Unstructured != nil && l.GetAnnotations()[key] == option
}

func (l live) lastSyncHad(name string) bool {
	return slices.ContainsFunc(l.Status.OperationState.SyncResult.Resources, func(r resourceResult) bool { return r.Name == name })
}

// manager gives the name of the Application that tracks the object, or of the set that owns it.
func (l live) manager() string {
	if owner := metav1.GetControllerOf(l); owner != nil {
		return owner.Name
	}
	if app, _, found := strings.Cut(l.GetAnnotations()["argocd.argoproj.io/tracking-id"], ":"); found {
		return app
	}
	return l.GetLabels()["app.kubernetes.io/instance"]
}

func (w *world) ofHistory() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: historyLabel + "=" + w.ID}
}

func (w *world) workloadKinds() []harness.Object {
	return []harness.Object{w.ConfigMap("any"), w.Secret("any"), w.Widget("any"), w.Pod("any")}
}

// readSnapshot is a snapshot that no lagging watch can make miss a deletion.
func (t twin) readSnapshot(apps []live) snapshot {
	var objects []live
	for _, like := range t.w.workloadKinds() {
		list, err := t.w.Resource(like.In(t.namespace)).List(context.Background(), t.w.ofHistory())
		must(t.w.t, err)
		for i := range list.Items {
			objects = append(objects, live{Object: harness.Object{Unstructured: &list.Items[i]}})
		}
	}
	return t.snapshot(apps, objects)
}

// deletedBy reports whether a user has ever deleted an object or app of this name from the twin.
func (t twin) deletedBy(user, name string) bool {
	return slices.ContainsFunc(t.w.accepted(user, "delete", time.Time{}), func(r controlplane.Request) bool {
		return r.Name == t.prefix()+name || r.Name == name && r.Namespace == t.namespace
	})
}

// mirror follows a history's objects of some kinds. Polling them would cost
// more than all that Argo CD does.
type mirror struct {
	w       *world
	changed chan struct{}

	mu       sync.Mutex
	objects  map[types.UID]live
	versions map[types.UID]uint64
}

func newMirror(w *world, kinds ...harness.Object) *mirror {
	m := &mirror{w: w, changed: make(chan struct{}, 1), objects: map[types.UID]live{}, versions: map[types.UID]uint64{}}
	for _, like := range kinds {
		resource, options := w.Resource(like.In("")), w.ofHistory()
		none, err := resource.List(w.t.Context(), options)
		must(w.t, err)
		options.ResourceVersion = none.GetResourceVersion()
		go m.follow(w.t.Context(), resource, options)
	}
	return m
}

func (m *mirror) follow(ctx context.Context, resource dynamic.ResourceInterface, options metav1.ListOptions) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		events, err := resource.Watch(ctx, options)
		if err != nil {
			continue
		}
		for event := range events.ResultChan() {
			if o, isObject := event.Object.(*unstructured.Unstructured); isObject && event.Type != watch.Error {
				options.ResourceVersion = o.GetResourceVersion()
				m.note(o, event.Type == watch.Deleted)
			}
		}
	}
}

func (m *mirror) note(o *unstructured.Unstructured, gone bool) {
	app := parseLive(o)
	version, _ := strconv.ParseUint(o.GetResourceVersion(), 10, 64)

	m.mu.Lock()
	defer m.mu.Unlock()
	if gone {
		delete(m.objects, o.GetUID())
	} else if version > m.versions[o.GetUID()] {
		m.objects[o.GetUID()] = app
	}
	m.versions[o.GetUID()] = max(version, m.versions[o.GetUID()])
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *mirror) list() []live {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.objects), func(x, y live) int { return strings.Compare(x.GetName(), y.GetName()) })
}

// patch sends a merge patch, unless the object is gone. list shows it at once.
func (m *mirror) patch(o harness.Object, patch string) {
	m.w.t.Helper()
	patched, err := m.w.Resource(o).Patch(context.Background(), o.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	if !apierrors.IsNotFound(err) {
		must(m.w.t, err)
		m.note(patched, false)
	}
}

// snapshot has what is live in a twin, by its name in the history.
type snapshot map[string]live

func (t twin) snapshot(objects ...[]live) snapshot {
	s := snapshot{}
	for _, o := range slices.Concat(objects...) {
		if name, isApp := strings.CutPrefix(o.GetName(), t.prefix()); isApp || o.GetNamespace() == t.namespace {
			s[name] = o
		}
	}
	return s
}

// standing leaves out what has been deleted, but is held by a finalizer.
func (s snapshot) standing() snapshot {
	s = maps.Clone(s)
	maps.DeleteFunc(s, func(_ string, o live) bool { return o.terminating() })
	return s
}
