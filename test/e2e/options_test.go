package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"unwind/test/harness"
)

// optionCase is one cell of the matrix of Prune= and Delete=.
type optionCase struct {
	option, onApp, onObject string
	app, subject, sibling   object
}

func optionMatrix(w *world) (cases []optionCase) {
	for _, option := range []string{"Prune", "Delete"} {
		for _, onApp := range []string{"", "false", "confirm"} {
			for _, onObject := range []string{"", "false", "confirm", "true"} {
				name := strings.ToLower(fmt.Sprintf("%s-app-%s-object-%s", option, cmp.Or(onApp, "unset"), cmp.Or(onObject, "unset")))
				c := optionCase{option, onApp, onObject, w.App(name), w.ConfigMap(name), w.ConfigMap(name + "-sibling").Options(option + "=true")}
				if onApp != "" {
					c.app = c.app.Set("spec.syncPolicy.syncOptions", "[%s=%s]", option, onApp)
				}
				if onObject != "" {
					c.subject = c.subject.Options("ServerSideApply=true, " + option + "=" + onObject)
				}
				w.Declare(c.app, c.subject, c.sibling)
				cases = append(cases, c)
			}
		}
	}
	return cases
}

func (c optionCase) verdict(wholeApp bool) string {
	if c.option == "Delete" && !wholeApp {
		return "delete"
	}
	return cmp.Or(map[string]string{"false": "keep/protected", "confirm": "hold/confirm"}[cmp.Or(c.onObject, c.onApp)], "delete")
}

func TestPruneAndDeleteOptions(t *testing.T) {
	for name, wholeApp := range map[string]bool{"the app is removed": true, "the object is dropped": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Config.Safety.MaxApps = 100
			cases := optionMatrix(w)
			w.Settle()
			remove := func(c optionCase) (besides []object) {
				if wholeApp {
					w.RemoveApp(c.app.GetName())
					return []object{c.app, c.sibling}
				}
				w.Fill(c.app, c.sibling)
				return nil
			}

			// One confirm holds a whole removal, so each is planned by itself.
			for _, c := range cases {
				if c.verdict(wholeApp) == "hold/confirm" {
					besides := remove(c)
					w.Report("plan").ExpectOnly("hold/confirm", with(besides, c.subject)...)
					w.Repo.Revert()
				}
			}

			var deleted, kept []object
			for _, c := range cases {
				switch c.verdict(wholeApp) {
				case "delete":
					deleted = append(deleted, with(remove(c), c.subject)...)
				case "keep/protected":
					deleted, kept = append(deleted, remove(c)...), append(kept, c.subject)
				}
			}
			w.Once(done)
			w.ExpectDeleted(deleted...)
			w.Status().ExpectOnly("keep/protected", kept...)
		})
	}
}

func TestSaferOfDeclaredAndLiveWins(t *testing.T) {
	w := newWorld(t)
	inGit, live, both := w.ConfigMap("in-git"), w.ConfigMap("live"), w.ConfigMap("both").Options("Prune=true,Delete=false")
	shop := w.AddApp("shop", inGit, live, both)
	w.Settle()
	w.Fill(shop, inGit.Options("Prune=false"), live, both)
	w.Once(done)

	w.Apply(live.Options("Prune=false"))
	w.RemoveApp("shop")
	w.Once(done)
	w.Status().ExpectOnly("keep/protected", inGit, live, both)
	w.ExpectDeleted(shop)
}

func TestPruneFalseOnAnApplicationCoversItsSubtree(t *testing.T) {
	w := newWorld(t)
	child, settings := w.App("child"), w.ConfigMap("settings")
	parent := w.Declare(w.App("parent").Options("Prune=false"), child)
	w.Fill(child, settings)
	w.Settle()

	w.RemoveApp("parent", "child")
	w.Once(done)
	w.Status().ExpectOnly("keep/protected", parent, child, settings)
	w.ExpectNoDeletes()
}

func TestDeletionApprovedAnnotation(t *testing.T) {
	w := newWorld(t)
	settings := w.ConfigMap("settings").Options("Delete=confirm")
	shop := w.Declare(w.App("shop").Finalized(harness.Cascade), settings)
	approveAt := func(at time.Time) {
		w.Patch(shop, fmt.Sprintf("metadata: {annotations: {argocd.argoproj.io/deletion-approved: %q}}", at.UTC().Format(time.RFC3339)))
	}
	w.Settle()

	w.RemoveApp("shop")
	for _, wrong := range []time.Duration{-time.Hour, time.Hour} {
		approveAt(time.Now().Add(wrong))
		blocked(w).ExpectOnly("hold/confirm", shop, settings)
	}
	if finalizers := w.Get(shop).GetFinalizers(); len(finalizers) != 1 {
		t.Errorf("a held Application's finalizers became %q", finalizers)
	}
	w.ExpectNoDeletes()

	time.Sleep(time.Second) // the annotation counts whole seconds
	approveAt(time.Now())
	w.Once(done)
	w.ExpectDeleted(shop, settings)
}
