package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"unwind/test/harness"
)

func TestEmptyAppIsHeld(t *testing.T) {
	w := newWorld(t)
	objects := harness.Numbered(w.ConfigMap, "item", 3)
	shop := w.AddApp("shop", objects...)
	w.Settle()

	w.Repo.Write("shop/manifests.yaml", "# nothing for now\n")
	item := blocked(w).ExpectOnly("hold/empty", objects...)
	item.Says("unwind approve " + string(item.ID))
	w.ExpectNoDeletes()

	w.Approve(item)
	w.Once(done)
	w.ExpectDeleted(objects...)
	w.ExpectUntouched(shop)
}

func TestAllowEmpty(t *testing.T) {
	w := newWorld(t)
	settings := w.ConfigMap("settings")
	w.Declare(w.App("shop").Set("spec.syncPolicy.automated.allowEmpty", "true"), settings)
	w.Settle()

	w.Repo.Write("shop/manifests.yaml", "")
	w.Once(done)
	w.ExpectDeleted(settings)
}

// manyApps declares apps of one object each, and gives each Application and its object.
func manyApps(w *world, count int) (objects []object) {
	for i := range count {
		name := fmt.Sprintf("app-%d", i)
		objects = append(objects, w.AddApp(name, w.ConfigMap(name)), w.ConfigMap(name))
	}
	return objects
}

func TestFortyAppsInOneCommitAreHeld(t *testing.T) {
	const window = time.Second
	w := newWorld(t)
	w.Config.Safety.Window = window.String()
	objects := manyApps(w, 40)
	w.Settle()

	for pair := range slices.Chunk(objects, 2) {
		w.RemoveApp(pair[0].GetName())
	}
	blocked(w).ExpectOnly("hold/blast-radius", objects...).Says("40")
	time.Sleep(2 * window)
	item := blocked(w).ExpectOnly("hold/blast-radius", objects...)
	w.ExpectNoDeletes()

	w.Approve(item)
	w.Once(done)
	w.ExpectDeleted(objects...)
}

func TestAppsLeavingOneByOneAreHeld(t *testing.T) {
	w := newWorld(t)
	w.Config.Safety.MaxApps = 2
	objects := manyApps(w, 3)
	w.Settle()

	for _, name := range []string{"app-0", "app-1"} {
		w.RemoveApp(name)
		w.Once(done)
	}
	w.RemoveApp("app-2")
	blocked(w).ExpectOnly("hold/blast-radius", objects[4:]...)

	// The hold outlasts the window.
	w.Config.Safety.Window = "1s"
	time.Sleep(2 * time.Second)
	blocked(w).ExpectOnly("hold/blast-radius", objects[4:]...)
	w.ExpectDeleted(objects[:4]...)
}

func TestApprovedDeletionsSpendNoBudget(t *testing.T) {
	w := newWorld(t)
	w.Config.Safety.MaxObjects = 4
	many, few := harness.Numbered(w.ConfigMap, "many", 6), harness.Numbered(w.ConfigMap, "few", 2)
	big, small := w.AddApp("big", many...), w.AddApp("small", few...)
	w.Settle()

	w.RemoveApp("big")
	w.Approve(blocked(w).ExpectOnly("hold/blast-radius", with(many, big)...))
	w.Once(done)
	w.RemoveApp("small")
	w.Once(done)
	w.ExpectDeleted(with(with(many, few...), big, small)...)
}

func TestRewoundBranchIsHeld(t *testing.T) {
	w := newWorld(t)
	before := w.Repo.Commit("Start")
	settings := w.ConfigMap("settings")
	shop := w.AddApp("shop", settings)
	w.Settle()
	after := w.Repo.Head()

	w.Repo.Git("reset", "--hard", before)
	blocked(w).ExpectOnly("hold/history", shop, settings)
	w.Repo.Commit("Carry on from there")
	blocked(w).ExpectOnly("hold/history", shop, settings)

	w.Repo.Git("reset", "--hard", after)
	w.Once(done)
	w.ExpectNoDeletes()
}

func TestChangedSourceIsHeld(t *testing.T) {
	w := newWorld(t)
	settings := w.ConfigMap("settings")
	shop := w.AddApp("shop", settings)
	w.Repo.Write("staging/bystander.yaml", string(readFile(t, w.Repo.Dir+"/apps/bystander.yaml")))
	w.Settle()

	w.Config.Sources[0].Path = "staging"
	blocked(w).ExpectOnly("hold/config", shop, settings)
	w.ExpectNoDeletes()
}

func TestSourceDroppedFromTheConfigLeavesOrphans(t *testing.T) {
	w := newWorld(t)
	settings := w.ConfigMap("settings")
	w.Repo.Put("extra/manifests.yaml", settings)
	w.Apply(settings)
	w.Config.Sources = append(w.Config.Sources, harness.Source{Name: "extra", URL: w.Repo.URL, Revision: "main", Path: "extra", Namespace: w.NS})
	w.Settle()

	w.Config.Sources = w.Config.Sources[:1]
	w.Once(done)
	w.ExpectNoDeletes()
	w.Approve(w.Report("orphans").ExpectOnly("hold/orphan", settings))
	w.Once(done)
	w.ExpectDeleted(settings)
}

// boundClaim builds a claim, and a volume for it with a reclaim policy.
func boundClaim(w *world, name, policy string) (claim, volume object) {
	volume = w.Object("v1", "PersistentVolume", w.Unique(name)).Set("spec", `{storageClassName: %s, accessModes: [ReadWriteOnce],
  capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: %s, csi: {driver: disk.example.com, volumeHandle: %s}}`, w.ID, policy, name)
	return w.Claim(name).Set("spec.volumeName", "%s", volume.GetName()), volume
}

func TestDataIsHeldUnlessRetained(t *testing.T) {
	w := newWorld(t)
	safe, retained := boundClaim(w, "safe", "Retain")
	risky, destroyed := boundClaim(w, "risky", "Delete")
	unbound := w.Claim("unbound").Set("spec.storageClassName", "none")
	w.Apply(retained, destroyed)
	shop := w.AddApp("shop", safe, risky, unbound)
	w.Settle()
	w.Eventually("the claims are bound", func() bool {
		return w.Get(safe).Field("status.phase") == "Bound" && w.Get(risky).Field("status.phase") == "Bound"
	})

	w.RemoveApp("shop")
	item := blocked(w).ExpectOnly("hold/data", risky, unbound)
	w.ExpectDeleted(shop, safe)

	w.Run("approve", string(item.ID), risky.Selector())
	blocked(w).ExpectOnly("hold/data", unbound)
	w.ExpectDeleted(shop, safe, risky)

	w.Config.Safety.DeleteData = true
	w.Once(done)
	w.ExpectDeleted(shop, safe, risky, unbound)
}

func TestOperatorThatIsStillNeededIsHeld(t *testing.T) {
	w := newWorld(t)
	gadget, operator := operated(w)
	infra := w.AddApp("infra", operator...)
	shop := w.AddApp("shop", gadget)
	w.Settle()
	w.Operate(gadget, operator[0])

	w.RemoveApp("infra")
	blocked(w).Expect("hold/needed", operator[0]).Says("Gadget")
	w.ExpectUntouched(operator...)

	w.RemoveApp("shop")
	w.Once(done)
	w.ExpectDeleted(with(operator, infra, shop, gadget)...)
}

func TestBackendOfARuntimeWebhookIsHeld(t *testing.T) {
	w := newWorld(t)
	service, backend, hook := w.Service("hook"), w.Deployment("hook"), serviceWebhook(w, "hook", w.Widget(""))
	policy := w.AddApp("policy", service, backend)
	w.Settle()
	w.Borrow(hook)

	w.RemoveApp("policy")
	blocked(w).ExpectOnly("hold/needed", backend, service).Says(hook.GetName())
	w.ExpectUntouched(service, backend)

	w.Delete(hook)
	w.Once(done)
	w.ExpectDeleted(policy, service, backend)
}

func TestNeededOperatorKeepsWhatItRunsOn(t *testing.T) {
	w := newWorld(t)
	gadget, operator := operated(w)
	// By their waves, the ServiceAccount and RBAC would go before the Deployment.
	for i, part := range operator[1:] {
		operator[i+1] = part.Wave(1)
	}
	infra := w.AddApp("infra", operator...)
	w.AddApp("shop", gadget)
	w.Settle()

	w.RemoveApp("infra")
	// Without its RBAC, a second run would no longer take it for an operator.
	for range 2 {
		blocked(w).Expect("hold/needed", operator[0])
	}
	w.ExpectDeleted(infra)
	w.ExpectUntouched(operator...)
}
