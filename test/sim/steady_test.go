package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// A daemon runs for months, so whatever a removal leaves on record must go in the end.
func TestTheInventoryReturnsToItsSizeAfterChurn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	anchor := ConfigMap("anchor")
	w := Running(Dirs{"root": {anchor}})
	u := w.Unwind
	u.Rules.Safety.Grace, u.Rules.Safety.MaxApps = time.Minute, 1000
	size := func() [3]int {
		return [3]int{len(u.Inventory.Entries), len(u.Inventory.Apps), len(u.Inventory.Removals)}
	}
	turn := func(d time.Duration) {
		if random.IntN(3) > 0 {
			w.Argo.SyncAll()
		}
		w.Wait(d)
		u.Step()
		w.Cluster.Reconcile()
	}
	before := size()
	for i := range 300 {
		name, dirs := fmt.Sprint("app", i), w.Git.head.dirs
		root := slices.Clone(dirs["root"].manifests)
		at := random.IntN(len(root))
		switch roll := random.IntN(10); {
		case roll == 0 && i > 0:
			w.Git.Revert()
		case roll == 1:
			w.Git.Down = !w.Git.Down && random.IntN(2) == 0
		case roll < 5 || at == 0:
			w.Git.Commit(Dirs{"root": append(root, App(name).Finalized(Cascade)), name: {ConfigMap(name), Deployment(name, name)}})
		case roll == 5:
			root[at].Name = name
			w.Git.Commit(Dirs{"root": root})
		case roll == 6:
			w.Git.Commit(Dirs{root[at].App.Path: {ConfigMap(name)}})
		default:
			w.Git.Commit(Dirs{"root": slices.Delete(root, at, at+1)})
		}
		turn(40 * time.Second)
	}
	w.Git.Down = false
	for i := range 30 {
		w.Git.Commit(Dirs{"root": {anchor.Wave(i)}})
		turn(10 * time.Minute)
	}
	if len(u.Journal) < 300 {
		t.Errorf("the journal has only %d records", len(u.Journal))
	}
	if after := size(); after != before {
		t.Errorf("entries, apps and removals were %v and are %v; open: %v", before, after, slices.Collect(maps.Keys(u.Inventory.Open)))
	}
}
