package e2e

import (
	"strings"
	"testing"

	"unwind/test/harness"
)

const (
	preDeleteFinalizer = "pre-delete-finalizer.argocd.argoproj.io"
	preDeleteCleanup   = preDeleteFinalizer + "/cleanup"
)

// appWithBackup deploys an app with a PreDelete hook, and has unwind see the finalizers that Argo CD sets for it.
func appWithBackup(w *harness.World) (shop, settings harness.Object) {
	settings, backup := w.ConfigMap("settings"), w.ConfigMap("backup").Annotated("argocd.argoproj.io/hook", "PreDelete")
	shop = w.AddApp("shop", settings, backup)
	w.AddApp("blog", w.ConfigMap("posts"))
	w.Sync()
	w.Delete(backup) // Argo CD creates it only at deletion.
	w.Refresh(shop)
	w.Patch(shop, "metadata: {finalizers: ["+preDeleteFinalizer+", "+preDeleteCleanup+"]}")
	w.Once(done)
	return shop, settings
}

// removeOnlyTheApplication leaves the app's files in Git, and has only its parent read the commit.
func removeOnlyTheApplication(w *harness.World) {
	w.Repo.Remove("apps/shop.yaml")
	w.Refresh(w.Root())
}

func TestAnAppWhosePreDeleteHooksCannotRunIsHeld(t *testing.T) {
	for name, hookStays := range map[string]bool{"Argo CD forgot the hook": true, "Git dropped the hook first": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			shop, settings := appWithBackup(w)
			if !hookStays {
				w.Fill(shop, settings)
				w.Settle()
			}

			w.RemoveApp("shop")
			w.Unfinalize(shop)
			if hookStays {
				item := blocked(w).ExpectOnly("hold/confirm", shop, settings).Says("PreDelete hooks")
				w.ExpectNoDeletes()
				w.Approve(item)
			}
			w.Once(done)
			w.ExpectDeleted(shop, settings)
		})
	}
}

func TestAnApplicationWithPreDeleteHooksWaitsUntilArgoCDHasRenderedThemFromTheCommit(t *testing.T) {
	w := newWorld(t)
	shop, settings := appWithBackup(w)
	removeOnlyTheApplication(w)
	daemon := w.Start()
	daemon.AwaitItem("wait/argocd-behind", shop).Says("PreDelete hooks", "compared it with the commit")

	w.FailRefresh(shop)
	daemon.Await("the failed comparison", func(r harness.Report) bool {
		item, _ := r.Find(shop)
		return item.Is("wait/argocd-behind") && strings.Contains(item.Detail, "Failed to load target state")
	})
	w.ExpectNoDeletes()

	w.Refresh(shop)
	w.AwaitTerminating(shop)
	w.ExpectUntouched(settings)

	// Argo CD takes the two finalizers off one after the other.
	w.Patch(shop, "metadata: {finalizers: ["+preDeleteCleanup+"]}")
	w.Unfinalize(shop)
	daemon.AwaitIdle()
	w.ExpectDeleted(shop, settings)
}

func TestObjectsAreHeldUnlessPreDeleteHooksWereSeenToFinish(t *testing.T) {
	for name, forget := range map[string]func(w *harness.World, shop harness.Object) *harness.Daemon{
		"a comparison takes both finalizers off an Application that is being deleted": func(w *harness.World, shop harness.Object) *harness.Daemon {
			daemon := w.Start()
			w.AwaitTerminating(shop)
			w.Unfinalize(shop)
			return daemon
		},
		"the Application goes while unwind is not running": func(w *harness.World, shop harness.Object) *harness.Daemon {
			w.Unfinalize(shop)
			w.Delete(shop)
			return w.Start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			shop, settings := appWithBackup(w)
			removeOnlyTheApplication(w)
			w.Refresh(shop)

			item := forget(w, shop).AwaitItem("hold/confirm", settings).Says("without unwind seeing them finish")
			w.ExpectUntouched(settings)
			w.Approve(item)
			w.AwaitGone(settings)
		})
	}
}
