package e2e

import (
	"testing"

	"unwind/test/harness"
)

// fleet declares an ApplicationSet, and has it generate two apps of one object each.
type fleet struct{ set, red, blue, redData, blueData object }

func newFleet(w *world, set object) fleet {
	f := fleet{set, w.App("red").Finalized(harness.Cascade), w.App("blue").Finalized(harness.Cascade), w.ConfigMap("red"), w.ConfigMap("blue")}
	w.Repo.Put("apps/fleet.yaml", set)
	w.Fill(f.red, f.redData)
	w.Fill(f.blue, f.blueData)
	w.Sync()
	w.Generate(set, f.red, f.blue)
	w.Once(done)
	return f
}

// vanish removes Applications and leaves their objects.
func vanish(w *world, apps ...object) {
	for _, app := range apps {
		w.Unfinalize(app)
		w.Delete(app)
	}
}

const generatorFails = `status: {conditions: [{type: ErrorOccurred, status: "True", message: "the generator timed out"}]}`

func TestApplicationSetLeavesGit(t *testing.T) {
	w := newWorld(t)
	f := newFleet(w, w.AppSet("fleet"))

	w.Repo.Remove("apps/fleet.yaml")
	w.Once(done)
	w.ExpectDeleted(f.set, f.red, f.blue, f.redData, f.blueData)
	w.ExpectOrder(f.set, f.red, f.redData)
	if policy := w.Deletion(f.set).Propagation; policy != "Orphan" {
		t.Errorf("the set was deleted with %s, which starts Argo CD's cascade", policy)
	}
}

func TestPreserveResourcesOnDeletion(t *testing.T) {
	w := newWorld(t)
	f := newFleet(w, w.AppSet("fleet").Set("spec.syncPolicy.preserveResourcesOnDeletion", "true"))

	w.Repo.Remove("apps/fleet.yaml")
	w.Once(done)
	w.Status().ExpectOnly("keep/protected", f.redData, f.blueData)
	w.ExpectDeleted(f.set, f.red, f.blue)
}

func TestFailingGeneratorDeletesNothing(t *testing.T) {
	w := newWorld(t)
	f := newFleet(w, w.AppSet("fleet"))

	w.Patch(f.set, generatorFails, "status")
	vanish(w, f.red, f.blue)
	w.Once(done)
	w.ExpectNoDeletes()
	w.Report("orphans").ExpectOnly("hold/orphan", f.redData, f.blueData)
}

func TestGeneratedAppGoesWhenItsPathDoesToo(t *testing.T) {
	w := newWorld(t)
	f := newFleet(w, w.AppSet("fleet"))

	w.Repo.Remove("red")
	w.Try("run", "--once")
	w.ExpectNoDeletes()

	vanish(w, f.red)
	w.Once(done)
	w.ExpectDeleted(f.redData)
}

func TestEphemeralApplicationSet(t *testing.T) {
	w := newWorld(t)
	f := newFleet(w, w.AppSet("previews").Annotated("unwind.dev/ephemeral", "true"))

	w.Config.Safety.Grace = "1h"
	vanish(w, f.red)
	blocked(w).ExpectOnly("wait/grace", f.redData)
	w.Config.Safety.Grace = "0s"
	w.Once(done)
	w.ExpectDeleted(f.redData)

	// Not while the set reports an error, nor when it has vanished itself.
	w.Patch(f.set, generatorFails, "status")
	vanish(w, f.blue)
	w.Try("run", "--once")
	w.ExpectUntouched(f.blueData)
	w.Delete(f.set)
	w.Try("run", "--once")
	w.ExpectUntouched(f.blueData)
}
