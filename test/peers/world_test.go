//go:build peers

package peers

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"unwind/test/controlplane"
	"unwind/test/harness"
	"unwind/test/peers/argocd"
)

const (
	refreshAnnotation    = "argocd.argoproj.io/refresh"
	setRefreshAnnotation = "argocd.argoproj.io/application-set-refresh"
)

// world is a harness.World in which the real Argo CD does the syncing. All worlds
// share Argo CD's namespace, so the name of each Application, set and project
// must hold the world's ID: see Unique.
type world struct {
	*harness.World
	t *testing.T
	// git stands before the repository, which both Argo CD and unwind read over HTTP.
	git *harness.Proxy
	// finalizer puts the cascade finalizer on the child Applications.
	finalizer bool
}

// newWorld gives a world with one app that no test touches.
func newWorld(t *testing.T, finalizer bool) *world {
	w := emptyWorld(t)
	w.finalizer = finalizer
	w.Declare(w.app("bystander"), w.ConfigMap("bystander"))
	return w
}

func emptyWorld(t *testing.T) *world {
	w := &world{World: harness.On(t, plane), t: t}
	// The harness empties its own namespace of Applications, and must not empty Argo CD's.
	own := w.ArgoNS
	t.Cleanup(func() { w.ArgoNS = own })
	w.ArgoNS = argocd.Namespace
	w.Config.ArgoCD.Namespace, w.Config.Sources[0].Namespace = w.ArgoNS, w.ArgoNS
	w.git = w.Serve(w.Repo)
	t.Cleanup(w.dropApplications)
	return w
}

// withAndWithoutFinalizer runs a scenario both ways.
func withAndWithoutFinalizer(t *testing.T, scenario func(*world)) {
	t.Run("with the finalizer", func(t *testing.T) { scenario(newWorld(t, true)) })
	t.Run("without the finalizer", func(t *testing.T) { scenario(newWorld(t, false)) })
}

// app builds an Application that heals itself and does not prune.
func (w *world) app(name string) harness.Object {
	app := w.App(w.Unique(name)).Set("spec.syncPolicy.automated", "{selfHeal: true}")
	if w.finalizer {
		return app.Finalized(argocd.Finalizer)
	}
	return app
}

// root is the Application that syncs the folder "apps".
func (w *world) root() harness.Object { return w.Root().Named(w.Unique("root")) }

// own lists the world's objects of one of Argo CD's kinds.
func (w *world) own(like harness.Object) []harness.Object {
	w.t.Helper()
	return slices.DeleteFunc(w.List(like), func(o harness.Object) bool { return !strings.Contains(o.GetName(), w.ID) })
}

func (w *world) applications() []harness.Object { return w.own(w.App("any")) }
func (w *world) sets() []harness.Object         { return w.own(w.AppSet("any")) }

// deploy hands the repository to Argo CD, and waits until the objects are live
// and every Application is synced.
func (w *world) deploy(rootPrunes bool, objects ...harness.Object) {
	w.t.Helper()
	w.Commit()
	w.Apply(w.root().Set("spec.syncPolicy.automated", "{selfHeal: true, prune: %t}", rootPrunes))
	for _, o := range append(objects, w.ConfigMap("bystander")) {
		w.Get(o)
	}
	w.Eventually("every Application is synced", func() bool {
		return !slices.ContainsFunc(w.applications(), func(app harness.Object) bool {
			return app.Field("status.sync.status") != "Synced" || app.Object["operation"] != nil
		})
	})
}

// startUnwind starts the daemon, and waits until it has taken stock.
func (w *world) startUnwind() *harness.Daemon {
	d := w.Start()
	d.AwaitIdle()
	d.AwaitReconcile()
	return d
}

// push commits, and tells Argo CD as a Git host's webhook would. By itself it
// polls only every few minutes.
func (w *world) push() {
	w.t.Helper()
	w.Commit()
	for _, app := range w.applications() {
		w.patchIfLive(app, `{"metadata":{"annotations":{"`+refreshAnnotation+`":"normal"}}}`)
	}
	for _, set := range w.sets() {
		w.patchIfLive(set, `{"metadata":{"annotations":{"`+setRefreshAnnotation+`":"true"}}}`)
	}
}

func (w *world) patchIfLive(o harness.Object, patch string) {
	w.t.Helper()
	_, err := w.Resource(o).Patch(context.Background(), o.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	if !apierrors.IsNotFound(err) {
		must(w.t, err)
	}
}

// awaitArgoCD pushes, and waits until Argo CD has compared every Application
// again and has no sync running, so that whatever it would heal or prune has
// been noticed.
func (w *world) awaitArgoCD() {
	w.t.Helper()
	w.push()
	w.Eventually("Argo CD has caught up", func() bool {
		return !slices.ContainsFunc(w.applications(), func(app harness.Object) bool {
			return app.Object["operation"] != nil || app.GetAnnotations()[refreshAnnotation] != ""
		})
	})
}

// stopRepoServer stops the repo-server for every world, until restart is called
// or the test ends.
func (w *world) stopRepoServer() (restart func()) {
	argo.StopComponent(argocd.RepoServer)
	restart = sync.OnceFunc(func() { must(w.t, argo.StartComponent(argocd.RepoServer)) })
	w.t.Cleanup(restart)
	return restart
}

// accepted gives a user's successful requests of one verb since a time.
func (w *world) accepted(user, verb string, since time.Time) []controlplane.Request {
	w.t.Helper()
	requests, err := plane.Requests(user)
	must(w.t, err)
	return slices.DeleteFunc(requests, func(r controlplane.Request) bool {
		return r.Verb != verb || r.Code >= http.StatusMultipleChoices || r.Received.Before(since) ||
			r.Resource == "events" || !r.IsWrite() || strings.Contains(r.URI, "dryRun")
	})
}

// dropApplications spares later tests the cost of this one's.
func (w *world) dropApplications() {
	if w.t.Failed() {
		for _, o := range slices.Concat(w.sets(), w.applications()) {
			w.t.Log(summary(o))
		}
	}
	w.dropAll(func() []harness.Object { return slices.Concat(w.sets(), w.applications()) })
	w.Delete(w.own(w.Project("any"))...)
}

// dropStrays is for a test that discovers the whole installation. A sync that outlasts
// an earlier test can apply that test's Applications again, and their repository is gone.
func (w *world) dropStrays() {
	w.dropAll(func() []harness.Object { return slices.Concat(w.List(w.AppSet("any")), w.List(w.App("any"))) })
}

func (w *world) dropAll(list func() []harness.Object) {
	w.Eventually("no Application is left", func() bool {
		left := list()
		for _, o := range left {
			w.patchIfLive(o, `{"metadata":{"finalizers":null}}`)
			w.Delete(o)
		}
		return len(left) == 0
	})
}

// summary says in a few lines what Argo CD makes of an Application or a set.
func summary(o harness.Object) string {
	text := fmt.Sprintf("%s (finalizers %v, terminating %t): %s at %.7s", o, o.GetFinalizers(), o.GetDeletionTimestamp() != nil,
		o.Field("status.sync.status"), o.Field("status.sync.revision"))
	if phase := o.Field("status.operationState.phase"); phase != "" {
		text += fmt.Sprintf("; sync %s at %.7s: %.200s", phase, o.Field("status.operationState.syncResult.revision"), o.Field("status.operationState.message"))
	}
	app := parseLive(o.Unstructured)
	for _, resource := range app.Status.Resources {
		if resource.RequiresPruning {
			text += fmt.Sprintf("\n%s requires pruning (the last sync had a task for it: %t)", resource.Name, app.lastSyncHad(resource.Name))
		}
	}
	conditions, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
	for _, condition := range conditions {
		if c, _ := condition.(map[string]any); c["status"] == nil || c["type"] == "ErrorOccurred" && c["status"] == "True" {
			text += fmt.Sprintf("\n%s: %.200s", c["type"], c["message"])
		}
	}
	return text
}
