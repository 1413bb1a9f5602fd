// Package e2e tests the built binary against real Git repositories and real
// control planes. A file holds one topic.
package e2e

import (
	"slices"
	"testing"

	"unwind/test/controlplane"
	"unwind/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type (
	world   = harness.World
	object  = harness.Object
	report  = harness.Report
	request = controlplane.Request
)

const (
	done    = harness.Done
	failed  = harness.Failed
	pending = harness.Pending
)

func newWorld(t *testing.T) *world { return withBystander(t, harness.New(t)) }

// withBystander adds an app that the test leaves alone, and so must unwind. It
// also keeps the root from becoming empty.
func withBystander(t *testing.T, w *world) *world {
	namespace := harness.Namespace(w.Unique("bystander"))
	notes := w.ConfigMap("notes").In(namespace.GetName())
	app := w.Declare(w.App("bystander").Set("spec.destination.namespace", "%s", namespace.GetName()), namespace, notes)
	t.Cleanup(func() {
		if deletes := w.Deletes(app, namespace, notes); len(deletes) > 0 {
			t.Errorf("unwind went for the bystander: %q", deletes)
		}
	})
	return w
}

// blocked runs unwind, which must end with work left, and gives its status.
func blocked(w *world) report {
	w.Once(pending)
	return w.Status()
}

// with puts some objects before a list of others.
func with(list []object, first ...object) []object { return slices.Concat(first, list) }

// impatient starts a daemon that calls an object stuck after a second.
func impatient(w *world) *harness.Daemon {
	w.Config.Safety.StuckAfter = "1s"
	return w.Start()
}
