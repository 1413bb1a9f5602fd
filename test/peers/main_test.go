//go:build peers

// Package peers runs unwind beside the real Argo CD and cert-manager.
// docs/peers.md says how.
package peers

import (
	"context"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"unwind/test/controlplane"
	"unwind/test/harness"
	"unwind/test/peers/argocd"
	"unwind/test/peers/sandbox"
)

var (
	plane *controlplane.Plane
	argo  *argocd.ArgoCD
)

// The control plane and the peers end with this process.
func TestMain(m *testing.M) {
	err := sandbox.Enter()
	if err == nil {
		plane, err = controlplane.Start()
	}
	if err == nil {
		argo, err = argocd.Start(context.Background(), plane, argocd.Options{Poll: 3 * time.Second, ApplicationSets: true})
	}
	if err != nil {
		log.Print(err)
		os.Exit(1)
	}
	harness.Main(m)
}

// world is a harness.World in which the real Argo CD does the syncing.
type world struct {
	*harness.World
	t *testing.T
	// finalizer puts the cascade finalizer on the child Applications.
	finalizer bool
}

func newWorld(t *testing.T, finalizer bool) *world {
	w := &world{harness.On(t, plane), t, finalizer}
	w.ArgoNS = argocd.Namespace
	w.Config.ArgoCD.Namespace, w.Config.Sources[0].Namespace = w.ArgoNS, w.ArgoNS
	w.Serve(w.Repo)
	w.Declare(w.app("bystander"), w.ConfigMap("bystander"))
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

// deploy hands the repository to Argo CD, and waits until the objects are live
// and every Application is synced.
func (w *world) deploy(rootPrunes bool, objects ...harness.Object) {
	w.t.Helper()
	w.Commit()
	w.Apply(w.Root().Named(w.Unique("root")).Set("spec.syncPolicy.automated", "{selfHeal: true, prune: %t}", rootPrunes))
	for _, o := range append(objects, w.ConfigMap("bystander")) {
		w.Get(o)
	}
	w.Eventually("every Application is synced", func() bool {
		return !slices.ContainsFunc(w.List(w.App("any")), func(app harness.Object) bool {
			return app.Field("status.sync.status") != "Synced" || app.Object["operation"] != nil
		})
	})
}

// startUnwind starts the daemon, and waits until it has taken stock.
func (w *world) startUnwind() *harness.Daemon {
	d := w.Start()
	d.AwaitIdle()
	d.AwaitPass()
	return d
}

// awaitArgoCD waits until Argo CD has compared every Application with the last
// commit, so that whatever it would heal or prune has been noticed.
func (w *world) awaitArgoCD() {
	w.t.Helper()
	for _, app := range w.List(w.App("any")) {
		w.Patch(app, "metadata: {annotations: {argocd.argoproj.io/refresh: normal}}")
	}
	head := w.Repo.Head()
	w.Eventually("Argo CD has caught up", func() bool {
		return !slices.ContainsFunc(w.List(w.App("any")), func(app harness.Object) bool {
			return app.Field("status.sync.revision") != head || app.Object["operation"] != nil ||
				app.GetAnnotations()["argocd.argoproj.io/refresh"] != ""
		})
	})
}

// accepted gives a user's successful requests of one verb since a time.
func (w *world) accepted(user, verb string, since time.Time) []controlplane.Request {
	w.t.Helper()
	requests, err := plane.Requests(user)
	if err != nil {
		w.t.Fatal(err)
	}
	return slices.DeleteFunc(requests, func(r controlplane.Request) bool {
		return r.Verb != verb || r.Code >= http.StatusMultipleChoices || r.Received.Before(since) ||
			r.Resource == "events" || !r.IsWrite() || strings.Contains(r.URI, "dryRun")
	})
}

func (w *world) dropApplications() {
	if w.t.Failed() {
		w.t.Log(argo.Logs())
		for _, app := range w.List(w.App("any")) {
			app.SetManagedFields(nil)
			w.t.Log(harness.Manifest(app))
		}
	}
	w.Eventually("no Application is left", func() bool {
		left := slices.Concat(w.List(w.Root()), w.List(w.AppSet("any")))
		for _, o := range left {
			// Either request may find it gone.
			_, _ = w.Resource(o).Patch(context.Background(), o.GetName(), types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
			w.Delete(o)
		}
		return len(left) == 0
	})
}
