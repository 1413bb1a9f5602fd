package e2e

import (
	"slices"
	"sync/atomic"
	"testing"

	"unwind/test/harness"
)

func TestCascadeFinalizerComesOffFirst(t *testing.T) {
	w := newWorld(t)
	settings := w.ConfigMap("settings")
	shop := w.Declare(w.App("shop").Finalized(harness.Cascade+"/background").Finalized(harness.Cleanup), settings)
	w.Settle()

	w.RemoveApp("shop")
	daemon := w.Start()
	w.AwaitGone(settings) // once the Application is terminating, its objects may follow
	if finalizers := w.Get(shop).GetFinalizers(); !slices.Equal(finalizers, []string{harness.Cleanup}) {
		t.Errorf("the finalizers are %q", finalizers)
	}
	if patches := patchesOf(w, shop); len(patches) != 1 || w.Deletion(shop).Received.Before(patches[0].Received) {
		t.Errorf("want one patch and then the DELETE, got %q", w.Writes())
	}
	w.Unfinalize(shop)
	daemon.AwaitIdle()
}

func patchesOf(w *world, app object) []request {
	return slices.DeleteFunc(w.Writes(), func(r request) bool {
		return r.Verb == "delete" || r.Resource != "applications" || r.Name != app.GetName()
	})
}

// stickyFinalizer registers a policy that puts the cascade finalizer back on
// every update, until it is fixed.
func stickyFinalizer(w *world, app object) (policy object, fix func()) {
	var fixed atomic.Bool
	policy = w.Webhook("add-finalizer", "UPDATE", app, func(app object) harness.Verdict {
		if fixed.Load() || len(app.GetFinalizers()) > 0 {
			return harness.Verdict{}
		}
		return harness.Verdict{Patch: `[{"op": "add", "path": "/metadata/finalizers", "value": ["` + harness.Cascade + `"]}]`}
	})
	return policy, func() { fixed.Store(true) }
}

func TestPolicyThatPutsTheFinalizerBack(t *testing.T) {
	w := newWorld(t)
	settings := w.ConfigMap("settings")
	shop := w.Declare(w.App("shop").Finalized(harness.Cascade), settings)
	w.Settle()
	policy, fix := stickyFinalizer(w, shop)
	w.Try("doctor").Says(policy.GetName())

	w.RemoveApp("shop")
	daemon := impatient(w)
	daemon.AwaitItem("stuck", shop).Says(policy.GetName(), "CREATE")
	w.AwaitGone(settings)
	w.Why(shop).Says(policy.GetName())
	daemon.AwaitReconcile()
	expectBackOff(t, patchesOf(w, shop))
	w.ExpectUntouched(policy)

	fix()
	daemon.AwaitIdle()
	w.ExpectDeleted(shop, settings)
}

func TestUnavoidableCascadeWaitsForEveryGuard(t *testing.T) {
	w := newWorld(t)
	data := w.Claim("data")
	shop := w.Declare(w.App("shop").Finalized(harness.Cascade), data, w.ConfigMap("settings"))
	w.Settle()
	stickyFinalizer(w, shop)

	// Deleting the Application would have Argo CD take the claim.
	w.RemoveApp("shop")
	blocked(w).Expect("hold/data", data)
	w.ExpectUntouched(shop, data)
}

func TestDeleteHookWhosePathLeftGit(t *testing.T) {
	const hookFinalizer = "post-delete-finalizer.argocd.argoproj.io"
	w := newWorld(t)
	settings := w.ConfigMap("settings")
	shop := w.Declare(w.App("shop").Finalized(hookFinalizer), settings, w.Pod("farewell").Annotated("argocd.argoproj.io/hook", "PostDelete"))
	w.Renders(shop, settings)
	w.Settle()

	w.RemoveApp("shop")
	daemon := impatient(w)
	daemon.AwaitItem("stuck/finalizer", shop).Says(hookFinalizer, "hook", "Git")
	w.AwaitGone(settings)
	w.Run("release", shop.Selector(), "-n", w.ArgoNS, "--finalizer", hookFinalizer)
	daemon.AwaitIdle()
	w.ExpectDeleted(shop, settings)
}

func TestARunningPostDeleteHookIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	settings, hook := w.ConfigMap("settings"), w.Pod("farewell").Annotated("argocd.argoproj.io/hook", "PostDelete")
	shop := w.Declare(w.App("shop").Finalized("post-delete-finalizer.argocd.argoproj.io"), settings, hook)
	w.Renders(shop, settings)
	w.Settle()

	w.Repo.Remove("apps/shop.yaml")
	daemon := w.Start()
	w.Commit()
	w.AwaitGone(settings)
	w.ApplyAs("argocd", w.Mark(shop, hook))
	daemon.AwaitItem("wait/argocd-behind", hook).Says("Argo CD is running it")
	w.ExpectUntouched(hook)

	// Argo CD leaves a hook behind if its delete policy says so.
	w.Patch(shop, "metadata: {finalizers: null}")
	w.AwaitGone(hook)
}

func TestDoctorWarnsOfTheCascadeAndDetachEndsIt(t *testing.T) {
	w := newWorld(t)
	settings := w.ConfigMap("settings")
	shop := w.Declare(w.App(w.Unique("shop")).Finalized(harness.Cascade).Finalized(harness.Cleanup), settings)
	w.Declare(w.App("pruner").Set("spec.syncPolicy.automated.prune", "true"), w.ConfigMap("posts"))
	w.Settle()
	w.Refresh(shop)
	w.Run("doctor").Says("unwind detach", "prun")

	w.Run("detach", shop.GetName(), "--dry-run").Says("shop")
	if patches := patchesOf(w, shop); len(patches) > 0 {
		t.Errorf("a dry run sent %q", patches)
	}
	w.Run("detach", shop.GetName())
	if finalizers := w.Get(shop).GetFinalizers(); !slices.Equal(finalizers, []string{harness.Cleanup}) {
		t.Errorf("the finalizers are %q", finalizers)
	}
	w.ExpectNoDeletes()
	expectJournalled(t, w, "detached")
}
