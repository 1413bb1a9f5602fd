package store

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"unwind/engine/model"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

const testCluster = "7b0c5c0e-51a4-4d0b-9c55-0f6f3b7d2a11"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func openIn(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	succeed(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func fileBytes(dir string) []byte { return must(os.ReadFile(filepath.Join(dir, FileName))) }

// dirWith gives a state directory whose file has this content.
func dirWith(t testing.TB, content []byte) string {
	dir := t.TempDir()
	succeed(t, os.WriteFile(filepath.Join(dir, FileName), content, 0o600))
	return dir
}

func entry(i int) *model.Entry {
	app := fmt.Sprintf("app-%d", i/100)
	id := model.ChildID(model.Ref{Cluster: testCluster, GroupKind: model.KindApplication, Namespace: "argocd", Name: app})
	return &model.Entry{
		Ref: model.Ref{Cluster: testCluster, GroupKind: model.KindConfigMap, Namespace: app, Name: fmt.Sprintf("config-%d", i)},
		UID: model.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", i)), App: id, Declarers: []model.AppID{id},
		File: "apps/" + app + "/config.yaml", Marks: model.Marks{Annotated: app},
	}
}

func wanted(n int) *model.Changes {
	c := model.NewChanges()
	for i := range n {
		e := entry(i)
		c.Entries[e.Ref] = e
	}
	return c
}

// deleting gives what is written before the DELETEs of objects from to to-1.
func deleting(id model.RemovalID, at time.Time, from, to int) *model.Changes {
	c := model.NewChanges()
	commit := &model.Commit{ID: "15535c8bd37ca55f1caa8e9415802a213be014fd", Author: "Test Author", Subject: "Remove it", Time: noon}
	for i := from; i < to; i++ {
		e := entry(i)
		e.State, e.Exit = model.Leaving, &model.Exit{Removal: id, Commit: commit}
		e.Intent = &model.Intent{At: at, UID: e.UID, Removal: id, App: e.Ref.Namespace, Commit: commit}
		c.Entries[e.Ref] = e
		c.Journal = append(c.Journal, model.Event{Time: at, Type: model.EventIntent, Ref: e.Ref, UID: e.UID, Removal: id, Commit: commit})
		c.Copies = append(c.Copies, model.Copy{Removal: id, Ref: e.Ref, UID: e.UID, Version: "7", At: at, Body: fmt.Appendf(nil, "{\n%1000d}", i)})
	}
	return c
}

func inventoryOf(changes ...*model.Changes) *model.Inventory {
	inv := model.NewInventory()
	for _, c := range changes {
		inv.Apply(c)
	}
	return inv
}
