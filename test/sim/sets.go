package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"unwind/engine/model"
)

// generator is how a set finds its apps. Each app deploys the directory of its name.
type generator string

const (
	// opaqueGenerator cannot be evaluated from Git, though it follows the directories as directoryGenerator does.
	opaqueGenerator generator = ""
	// directoryGenerator gives an app for each directory whose name starts with the set's Path.
	directoryGenerator generator = "git"
	// listGenerator gives an app for each of the set's elements.
	listGenerator generator = "list"
)

const pruneMark = "unwind.dev/prune"

func (m Manifest) isSet() bool { return m.GroupKind == model.KindApplicationSet }

func (m Manifest) isEvaluatedSet() bool { return m.isSet() && m.App.generator != opaqueGenerator }

// deletesApps reports whether a set's controller may delete the Applications that it no longer generates.
func (s *AppSpec) deletesApps() bool { return s.policy != "create-update" && s.policy != "create-only" }

func (s *AppSpec) setJSON() string {
	generators, template := "", *s
	switch s.generator {
	case directoryGenerator:
		generators = `{"git":{"repoURL":"` + Repo + `","directories":[{"path":"` + s.Path + `*"}]}}`
	case listGenerator:
		generators = `{"list":{"elements":` + jsonList(s.elements, `{"path":"`, `"}`) + `}}`
	case opaqueGenerator:
		generators = `{"plugin":{"configMapRef":{"name":"inventory"}}}`
	}
	template.Path = "{{path}}"
	return fmt.Sprintf(`"spec":{"generators":[%s],"syncPolicy":{"preserveResourcesOnDeletion":%t,"applicationsSync":%q},`+
		`"template":{"metadata":{"name":"{{path}}"},%s}}`, generators, s.Preserve, s.policy, template.json())
}

func generatedBy(set Manifest, at *commit) (applications []Manifest) {
	paths := set.App.elements
	if set.App.generator != listGenerator {
		paths = slices.DeleteFunc(at.paths(), func(path string) bool { return !strings.HasPrefix(path, set.App.Path) })
	}
	for _, path := range paths {
		application := App(path).To(set.App.Namespace)
		if set.isEvaluatedSet() && !set.App.Preserve {
			application = application.Finalized(Cascade)
		}
		applications = append(applications, application)
	}
	return applications
}

func generates(set Manifest, at *commit, name string) bool {
	return slices.ContainsFunc(generatedBy(set, at), func(m Manifest) bool { return m.Name == name })
}

// generate is one turn of the ApplicationSet controller.
func (a *ArgoCD) generate(set *Object) {
	if set.terminating() || set.App.generator != listGenerator && (a.git.Down || a.RepoServerDown) {
		return
	}
	for _, m := range generatedBy(set.Manifest, a.git.head) {
		o := a.cluster.Get(m.Ref())
		if o == nil {
			a.cluster.Create(m, set.AsOwner())
			continue
		}
		if len(o.Owners) == 0 {
			a.cluster.Edit(o, func(o *Object) { o.Owners = []model.Owner{set.AsOwner()} })
		}
		// It reverts every edit, which includes putting back a finalizer that was taken off.
		updates := set.isEvaluatedSet() && set.App.policy != "create-only" && o.ownedBy(set) && !o.terminating()
		if updates && o.json() != m.json() {
			a.cluster.Edit(o, func(o *Object) { o.Manifest = m })
		}
	}
	for _, o := range a.cluster.objects {
		if o.GroupKind == model.KindApplication && o.ownedBy(set) && !o.terminating() && set.App.deletesApps() && !generates(set.Manifest, a.git.head, o.Name) {
			a.cluster.Delete(o)
		}
	}
}

// Files implements model.FileReader. Only the directories can be listed.
func (g *Git) Files(_ context.Context, _ model.Repo, revision string) (model.Files, error) {
	if g.Down {
		return nil, errDown
	}
	return listing{cmp.Or(g.commits[revision], g.head)}, nil
}

type listing struct{ at *commit }

func (l listing) Commit() string { return l.at.id }

func (l listing) List(dir string) (entries []model.FileEntry, _ error) {
	for _, path := range l.at.paths() {
		if dir == "." {
			entries = append(entries, model.FileEntry{Name: path, Dir: true})
		}
	}
	return entries, nil
}

func (l listing) Read(path string) ([]byte, error) {
	return nil, fmt.Errorf("%s: %w", path, model.ErrPathMissing)
}
