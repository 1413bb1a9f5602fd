package e2e

import (
	"fmt"
	"testing"

	"unwind/test/harness"
)

func TestAppsThatUnwindCannotRender(t *testing.T) {
	for name, declare := range map[string]func(*world) object{
		"plugin": func(w *world) object {
			w.Repo.Write("shop/main.cue", "package shop\n")
			return w.Declare(w.App("shop").Set("spec.source.plugin", "{name: cue}"))
		},
		"jsonnet": func(w *world) object {
			w.Repo.Write("shop/main.jsonnet", "import 'shop.libsonnet'\n")
			return w.Declare(w.App("shop"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			objects := []object{w.ConfigMap("settings"), w.Service("web")}
			shop := declare(w)
			w.Renders(shop, objects...)
			w.Sync()
			w.Refresh(shop)
			w.Once(done)

			w.FailRefresh(shop) // every object now requires pruning
			w.Once(done)
			w.Renders(shop, objects[0])
			w.Refresh(shop)
			w.Once(done)
			w.ExpectNoDeletes()

			w.RemoveApp("shop")
			w.Once(done)
			w.ExpectDeleted(with(objects, shop)...)
		})
	}
}

func writeChart(w *world, path, template string) {
	w.Repo.Write(path+"/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}\n")
	w.Repo.Write(path+"/templates/all.yaml", template)
}

func TestClusterUpgradeIsNoRemoval(t *testing.T) {
	w := newWorld(t)
	kind, _ := ownKind(w)
	settings, legacy := w.ConfigMap("settings"), w.ConfigMap("legacy")
	shop := w.AddApp("shop")
	writeChart(w, "shop", fmt.Sprintf("%s{{ if not (.Capabilities.APIVersions.Has %q) }}\n%s{{ end }}\n",
		harness.Manifest(settings), kind.Group+"/v1", harness.Manifest(legacy)))
	w.Renders(shop, settings, legacy)
	w.Settle()

	check(t, w.Plane.Install(kind))
	w.Once(done)
	// Nor does a commit that leaves the chart alone make it one.
	w.Repo.Write("README.md", "# Platform\n")
	w.Once(done)
	w.ExpectNoDeletes()
}

func TestRandomNamesCondemnNothing(t *testing.T) {
	w := newWorld(t)
	settings, dropped := w.ConfigMap("settings"), w.ConfigMap("dropped")
	random := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: run-{{ randAlpha 8 | lower }} }}\n"
	shop := w.AddApp("shop")
	writeChart(w, "shop", harness.Manifest(settings, dropped)+random)
	w.Renders(shop, settings, dropped, w.ConfigMap("run-abcdefgh"))
	w.Settle()
	w.Once(done)

	writeChart(w, "shop", harness.Manifest(settings.Set("data.key", "changed"), dropped)+random)
	w.Once(done)
	w.ExpectNoDeletes()
}

func TestParentChartWithHelmChildren(t *testing.T) {
	w := newWorld(t)
	writeChart(w, "child", "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }}\n")
	child := func(name string) object { return w.App(name).Set("spec.source.path", "child") }
	writeChart(w, "parent", "{{ range $name, $on := .Values.apps }}{{ if $on }}\n"+harness.Manifest(child("{{ $name }}"))+"{{ end }}{{ end }}\n")
	parent := w.AddApp("parent")
	enabled := map[string]bool{}
	commitValues := func() {
		values, children := "apps:\n", []object{}
		for name, on := range enabled {
			values += fmt.Sprintf("  %s: %t\n", name, on)
			if on {
				children = append(children, child(name))
				w.Renders(child(name), w.ConfigMap(name))
			}
		}
		w.Repo.Write("parent/values.yaml", values)
		w.Renders(parent, children...)
	}
	for i := range 30 {
		enabled[fmt.Sprintf("app-%d", i)] = true
	}
	commitValues()
	w.Settle()

	enabled["app-3"] = false
	commitValues()
	w.Once(done)
	w.ExpectDeleted(child("app-3"), w.ConfigMap("app-3"))

	enabled["app-7"], enabled["renamed"] = false, true
	commitValues()
	blocked(w).Expect("wait/replacement", w.ConfigMap("app-7"))
	w.Settle()
	w.ExpectDeleted(child("app-3"), w.ConfigMap("app-3"), child("app-7"), w.ConfigMap("app-7"))
}

func TestKustomizeWithOverrides(t *testing.T) {
	w := newWorld(t)
	w.Repo.Put("shop/kept.yaml", w.ConfigMap("kept"))
	w.Repo.Put("shop/dropped.yaml", w.ConfigMap("dropped"))
	w.Repo.Write("shop/kustomization.yaml", "resources: [kept.yaml, dropped.yaml]\n")
	shop := w.Declare(w.App("shop").Set("spec.source.kustomize", "{namePrefix: eu-}"))
	w.Renders(shop, w.ConfigMap("eu-kept"), w.ConfigMap("eu-dropped"))
	w.Apply(w.ConfigMap("dropped"))
	w.Settle()

	w.Repo.Write("shop/kustomization.yaml", "resources: [kept.yaml]\n")
	w.Once(done)
	w.ExpectDeleted(w.ConfigMap("eu-dropped"))
}
