//go:build soak

package soak

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"unwind/test/harness"
)

const (
	fewestApps, mostApps = 6, 10
	usualObjects         = 4
)

// tree is what Git declares: each app's objects. No app is empty.
type tree map[string][]harness.Object

// declaration is an object and the Application that declares it.
type declaration struct{ app, object harness.Object }

// author makes random changes to the repository. Every object and app that it
// creates has a name of its own, whatever the kind.
type author struct {
	world          *harness.World
	random         *rand.Rand
	tree, previous tree
	serial         int
}

// pick chooses a change that keeps the repository at about the same size.
func (a *author) pick() (what string, change func()) {
	app := a.anyApp()
	size := len(a.tree[app])
	switch roll := a.random.IntN(100); {
	case roll < 12 && len(a.previous) > 0:
		previous := a.previous
		return "reverts", func() { a.tree = previous }
	case roll < 24 && len(a.tree) > fewestApps:
		return "apps removed", func() { delete(a.tree, app) }
	case roll < 36 && len(a.tree) < mostApps:
		return "apps added", a.addApp
	case roll < 41:
		return "apps renamed", func() {
			a.tree[a.name("app")] = a.tree[app]
			delete(a.tree, app)
		}
	case roll < 53 && size > 1:
		return "objects moved", func() {
			moved, to := a.take(app), a.anyApp()
			a.tree[to] = append(a.tree[to], moved)
		}
	case roll < 78 && size > 1 || size > 2*usualObjects:
		return "objects dropped", func() { a.take(app) }
	default:
		return "objects added", func() { a.tree[app] = append(a.tree[app], a.newObject()) }
	}
}

// edit makes a change to the tree and writes it to the work tree.
func (a *author) edit(change func()) {
	before := tree{}
	for app, objects := range a.tree {
		before[app] = slices.Clone(objects)
	}
	change()
	a.previous = before
	for app := range before {
		if a.tree[app] == nil {
			a.world.RemoveApp(app)
		}
	}
	for app, objects := range a.tree {
		if !slices.Equal(objects, before[app]) {
			a.world.Declare(a.application(app), objects...)
		}
	}
}

// declared gives every object and Application, by name.
func (a *author) declared() map[string]declaration {
	all, root := map[string]declaration{}, a.world.Root()
	for name, objects := range a.tree {
		app := a.application(name)
		all[name] = declaration{root, app}
		for _, o := range objects {
			all[o.GetName()] = declaration{app, o}
		}
	}
	return all
}

// application gives about half of the apps Argo CD's finalizer.
func (a *author) application(name string) harness.Object {
	if name[len(name)-1]%2 == 0 {
		return a.world.App(name).Finalized(harness.Cascade)
	}
	return a.world.App(name)
}

func (a *author) populate() {
	for len(a.tree) < fewestApps+2 {
		a.addApp()
	}
}

func (a *author) addApp() {
	app := a.name("app")
	for range usualObjects {
		a.tree[app] = append(a.tree[app], a.newObject())
	}
}

func (a *author) newObject() harness.Object {
	w := a.world
	builders := []func(string) harness.Object{w.ConfigMap, w.ConfigMap, w.ConfigMap, w.Secret, w.Secret, w.Widget, w.Widget, w.Service, w.Deployment}
	o := builders[a.random.IntN(len(builders))](a.name("object")).Wave(a.random.IntN(3))
	if a.random.IntN(8) == 0 {
		return o.Options("Prune=false")
	}
	return o
}

func (a *author) take(app string) harness.Object {
	i := a.random.IntN(len(a.tree[app]))
	taken := a.tree[app][i]
	a.tree[app] = slices.Delete(a.tree[app], i, i+1)
	return taken
}

func (a *author) anyApp() string {
	return slices.Sorted(maps.Keys(a.tree))[a.random.IntN(len(a.tree))]
}

func (a *author) name(prefix string) string {
	a.serial++
	return fmt.Sprintf("%s-%d", prefix, a.serial)
}
