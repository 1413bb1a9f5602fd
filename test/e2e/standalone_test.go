package e2e

import (
	"slices"
	"testing"

	"unwind/test/harness"
)

func standalone(w *world) *world {
	w.Config.Sources[0].Apply = true
	return w
}

func changes(w *world) []request {
	return slices.DeleteFunc(w.Writes(), func(r request) bool { return r.Resource == "events" })
}

func TestStandaloneWithNoArgoCD(t *testing.T) {
	w := standalone(withBystander(t, harness.Alone(t)))
	withoutApplications(t, w)
	kind, gadget := ownKind(w)
	home := w.Unique("home")
	early, late := w.ConfigMap("early").In(home).Wave(-1), gadget("late").In(home).Wave(1)
	objects := []object{late, early, harness.Definition(kind), harness.Namespace(home)}
	shop := w.AddApp("shop", objects...)

	w.Report("plan").Expect("create", objects...)
	w.Once(done)
	if got, want := w.Get(late).GetAnnotations()["argocd.argoproj.io/tracking-id"], w.Mark(shop, late).GetAnnotations()["argocd.argoproj.io/tracking-id"]; got != want {
		t.Errorf("the tracking id is %q; Argo CD would write %q", got, want)
	}
	applied := changes(w)
	position := func(o object) int {
		return slices.IndexFunc(applied, func(r request) bool { return r.Name == o.GetName() })
	}
	if position(early) > position(late) || slices.ContainsFunc(applied, func(r request) bool { return r.Code >= 300 }) {
		t.Errorf("not applied in order: %q", applied)
	}

	w.Once(done)
	if again := changes(w)[len(applied):]; len(again) > 0 {
		t.Errorf("unchanged objects cost writes: %q", again)
	}

	w.RemoveApp("shop")
	w.Once(done)
	w.ExpectDeleted(objects...)
}

func TestStandaloneUpdatesAndCorrectsDrift(t *testing.T) {
	w := standalone(newWorld(t))
	settings := w.ConfigMap("settings")
	shop := w.AddApp("shop", settings)
	w.Once(done)

	w.Fill(shop, settings.Set("data.key", "changed"))
	w.Report("plan").ExpectOnly("update", settings)
	w.Config.Interval = "1h" // so that only a watch can see the drift
	w.Start().AwaitIdle()
	inSync := func() bool { return w.Get(settings).Field("data.key") == "changed" }
	w.Eventually("the change is applied", inSync)

	w.Patch(settings, "data: {key: null}")
	w.Eventually("the field is back", inSync)
	w.Delete(settings)
	w.Eventually("the object is back", inSync)
}

func TestStandaloneDoesNotForceAConflict(t *testing.T) {
	w := standalone(newWorld(t))
	settings := w.ConfigMap("settings")
	w.ApplyAs("someone-else", settings.Set("data.key", "theirs"))
	w.AddApp("shop", settings)

	w.Once(failed).Says("settings", "someone-else")
	if got := w.Get(settings).Field("data.key"); got != "theirs" {
		t.Errorf("the other manager's value became %q", got)
	}
	w.RemoveApp("shop")
	w.Once(done)
	w.ExpectUntouched(settings)
}

func TestHalfAppliedCommitIsRecorded(t *testing.T) {
	w := standalone(newWorld(t))
	kept, dropped, good := w.ConfigMap("kept"), w.ConfigMap("dropped"), w.ConfigMap("good")
	shop := w.AddApp("shop", kept, dropped)
	w.Once(done)

	w.Fill(shop, kept, good, w.Service("invalid").Set("spec.ports", "[{port: 99999}]"))
	w.Once(failed).Says("invalid")
	w.Get(good)
	w.ExpectNoDeletes() // a failed apply blocks the app's removals

	w.Repo.Revert()
	w.Once(done)
	w.ExpectDeleted(good)
}

func TestStandaloneKeepsToTheProject(t *testing.T) {
	w := standalone(newWorld(t))
	team, _, elsewhere := tenant(w)
	outside, role := w.Secret("outside").In(elsewhere), w.Object("rbac.authorization.k8s.io/v1", "ClusterRole", w.Unique("everything"))
	w.Fill(team, w.ConfigMap("own"), outside, role)

	w.Once(failed).Says("outside")
	w.ExpectGone(outside, role)
}

func TestStandaloneNamesTheHooksThatItDoesNotRun(t *testing.T) {
	w := standalone(newWorld(t))
	hook := w.Pod("migrate").Annotated("argocd.argoproj.io/hook", "PreSync")
	w.AddApp("shop", w.ConfigMap("settings"), hook)

	w.Once(done)
	w.Run("plan").Says("migrate")
	w.ExpectGone(hook)
}

func TestStandaloneObservesByDefault(t *testing.T) {
	w := standalone(newWorld(t))
	w.Config.Mode = ""
	settings := w.ConfigMap("settings")
	w.AddApp("shop", settings)

	blocked(w).Expect("create", settings)
	w.Run("plan")
	if writes := w.Writes(); len(writes) > 0 {
		t.Errorf("observing, unwind sent %q", writes)
	}
}
