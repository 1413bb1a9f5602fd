//go:build peers

package peers

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"unwind/test/harness"
	"unwind/test/peers/argocd"
	"unwind/test/peers/internal/history"
)

// historyLabel is on every object of a history, and holds its world's ID.
const historyLabel = "example.com/history"

// twin is one of the two copies of a history's apps. They share a repository and
// the projects, and differ only in who deletes.
type twin struct {
	w *world
	// side is the twin's folder in the repository, and is in its Applications' names.
	side, namespace string
	prunes          bool
	// finalizer says whether an Application has the cascade finalizer.
	finalizer func(history.App) bool
}

const argoSide, unwindSide = "argo", "unwind"

func (t twin) prefix() string                  { return t.w.ID + "-" + t.side + "-" }
func (t twin) path(folder string) string       { return t.side + "/" + folder }
func (t twin) named(app string) harness.Object { return t.w.App(t.prefix() + app) }

// files gives the twin's part of the repository. commits has those of the earlier steps.
func (t twin) files(state history.State, commits []string) map[string]string {
	files := map[string]string{}
	for name, folder := range state.Folders {
		files[t.path(name)+"/README.md"] = "Git keeps no empty folder.\n"
		for _, o := range folder.Objects {
			files[t.path(name)+"/"+o.Name+".yaml"] = harness.Manifest(t.object(o))
		}
		if folder.Broken {
			files[t.path(name)+"/broken.yaml"] = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: broken\n"
		}
	}
	for _, app := range state.Where(func(a history.App) bool { return a.Name != history.Root && !a.Generated }) {
		manifest := t.application(app, commits)
		if app.Set != nil {
			manifest = t.set(app, state.Children(app.Name))
		}
		files[t.path(state.Apps[app.Parent].Folder)+"/"+app.Name+".yaml"] = harness.Manifest(manifest)
	}
	return files
}

func (t twin) object(o history.Object) harness.Object {
	var manifest harness.Object
	switch o.Kind {
	case "Secret":
		manifest = t.w.Object("v1", "Secret", o.Name).Set("data.version", "v%03d", o.Version)
	case "Widget":
		manifest = t.w.Widget(o.Name).Set("spec.version", "%d", o.Version)
	case "Pod":
		manifest = t.w.Pod(o.Name).Set("spec.restartPolicy", "Never")
	default:
		manifest = t.w.ConfigMap(o.Name).Set("data.key", "v%d", o.Version)
	}
	if o.Immutable {
		manifest = manifest.Set("immutable", "true")
	}
	if o.Wave != 0 {
		manifest = manifest.Wave(o.Wave)
	}
	if o.Hook != "" {
		manifest = manifest.Annotated(hookAnnotation, o.Hook)
	}
	if o.Option == history.HelmKeep {
		manifest = manifest.Annotated("helm.sh/resource-policy", "keep")
	} else if o.Option != "" {
		manifest = manifest.Options(o.Option)
	}
	return manifest.In(t.namespace).Labelled(historyLabel, t.w.ID)
}

func (t twin) application(app history.App, commits []string) harness.Object {
	// With no targetRevision in Git, Argo CD leaves alone one that is set on the live
	// Application. Without retries, a sync that fails does so at once.
	manifest := t.named(app.Name).Labelled(historyLabel, t.w.ID).
		Set("spec.project", "%s", t.w.Unique(app.Project)).
		Set("spec.source", "{repoURL: %q, path: %q}", t.w.Repo.URL, t.path(app.Folder)).
		Set("spec.destination.namespace", "%s", t.namespace).
		Set("spec.syncPolicy", "{retry: {}}")
	if app.Pin > 0 {
		manifest = manifest.Set("spec.source.targetRevision", "%q", commits[app.Pin-1])
	}
	if app.Automated {
		// Argo CD writes the spec back without what is false or zero.
		manifest = manifest.Set("spec.syncPolicy.automated", "{}")
		for field, on := range map[string]bool{"prune": t.prunes, "selfHeal": app.SelfHeal, "allowEmpty": app.AllowEmpty} {
			if on {
				manifest = manifest.Set("spec.syncPolicy.automated."+field, "true")
			}
		}
	}
	// Validating and applying again what has not changed is most of what a sync costs.
	options := append([]string{"Validate=false", "ApplyOutOfSyncOnly=true"}, app.SyncOptions...)
	manifest = manifest.Set("spec.syncPolicy.syncOptions", "[%s]", strings.Join(options, ", "))
	if app.Options != "" {
		manifest = manifest.Options(app.Options)
	}
	if app.Name != history.Root && t.finalizer(app) {
		manifest = manifest.Finalized(argocd.Finalizer)
	}
	return manifest
}

func (t twin) set(app history.App, members []history.App) harness.Object {
	set, member := *app.Set, "{{name}}"
	var elements []string
	for _, m := range members {
		elements = append(elements, fmt.Sprintf("{name: %s}", m.Name))
	}
	generator := fmt.Sprintf("{list: {elements: [%s]}}", strings.Join(elements, ", "))
	if set.Directories {
		member = "{{path.basename}}"
		generator = fmt.Sprintf("{git: {repoURL: %q, revision: HEAD, directories: [{path: %q}]}}", t.w.Repo.URL, t.path(app.Folder)+"/*")
	}
	template := app
	template.Name, template.Folder = member, app.Folder+"/"+member
	spec, _ := json.Marshal(t.application(template, nil).Object["spec"])
	manifest := t.w.AppSet(t.prefix()+app.Name).Labelled(historyLabel, t.w.ID).Set("spec",
		"{generators: [%s], template: {metadata: {name: %q, labels: {%s: %s}}, spec: %s}}", generator, t.prefix()+member, historyLabel, t.w.ID, spec)
	// The set's controller would otherwise take a confirmation off its apps, in a race with whoever is to read it.
	manifest = manifest.Set("spec.preservedFields.annotations", "[%s]", approvedAnnotation)

	if set.Guarded && t.side == argoSide {
		return manifest
	} else if set.Guarded {
		manifest = manifest.Annotated("unwind.dev/prune", "true")
	}
	if set.Policy != "" {
		manifest = manifest.Set("spec.syncPolicy.applicationsSync", "%s", set.Policy)
	}
	if set.Preserve {
		manifest = manifest.Set("spec.syncPolicy.preserveResourcesOnDeletion", "true")
	}
	if set.Finalizer {
		manifest = manifest.Finalized(argocd.Finalizer)
	}
	return manifest
}

// project builds the AppProject that both twins use.
func (w *world) project(name string, p history.Project) harness.Object {
	manifest := w.Project(w.Unique(name))
	if p.ForbidsSecrets {
		manifest = manifest.Set("spec.namespaceResourceBlacklist", `[{group: "", kind: Secret}]`)
	}
	if p.ForbidsNamespace {
		manifest = manifest.Set("spec.destinations", `[{server: "*", namespace: %s}]`, argocd.Namespace)
	}
	if p.NeedsSignature {
		manifest = manifest.Set("spec.signatureKeys", "[{keyID: 0123456789ABCDEF}]")
	}
	var windows []string
	for _, window := range p.Windows {
		windows = append(windows, w.window(window))
	}
	if len(windows) > 0 {
		manifest = manifest.Set("spec.syncWindows", "[%s]", strings.Join(windows, ", "))
	}
	return manifest
}

// window lasts three hours a day, so it is active only if its time zone is heeded.
func (w *world) window(window history.Window) string {
	zone, err := time.LoadLocation(window.TimeZone)
	must(w.t, err)
	start := time.Now().Add(-time.Hour)
	if !window.Active {
		start = start.Add(6 * time.Hour)
	}
	pattern := map[string]string{"applications": "*" + window.App, "namespaces": "*-" + w.ID, "clusters": argocd.Server}[window.Selector]
	return fmt.Sprintf(`{kind: %s, schedule: "0 %d * * *", duration: 3h, timeZone: %q, manualSync: %t, %s: [%q]}`,
		window.Kind, start.In(zone).Hour(), window.TimeZone, window.ManualSync, window.Selector, pattern)
}
