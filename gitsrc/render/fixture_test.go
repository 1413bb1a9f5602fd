package render

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"unwind/engine/model"
	"unwind/gitsrc/manifest"
	"unwind/test/servers"
)

type tree = servers.Files

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

// fixture is a renderer and a local repository that it may read.
type fixture struct {
	*testing.T
	*servers.Repo
	renderer *Renderer
	cache    string
	access   model.Access
}

func setUp(t *testing.T, files tree) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{T: t, Repo: servers.NewRepo(t, files), cache: filepath.Join(t.TempDir(), "cache")}
	f.renderer = New(Options{CacheDir: f.cache})
	f.access = model.Access{LocalRepos: []string{f.Dir}, Urgent: true}
	t.Cleanup(func() { _ = f.renderer.Close() })
	return f
}

// app is a request whose sources are in the local repository unless they say otherwise.
func (f *fixture) app(sources ...model.Source) model.RenderRequest {
	for i := range sources {
		if sources[i].RepoURL == "" {
			sources[i].RepoURL = f.Dir
		}
	}
	return model.RenderRequest{Name: "shop", Instance: "shop", Project: "default", Namespace: "prod", Sources: sources}
}

func (f *fixture) at(path string) model.RenderRequest { return f.app(model.Source{Path: path}) }

func (f *fixture) try(req model.RenderRequest) (model.RenderResult, error) {
	return f.renderer.Read(f.access).Render(f.Context(), req)
}

func (f *fixture) render(req model.RenderRequest) model.RenderResult {
	f.Helper()
	result, err := f.try(req)
	if err != nil {
		f.Fatal(err)
	}
	return result
}

// want checks the objects' names, in order, as [namespace/]name.
func (f *fixture) want(req model.RenderRequest, names string) model.RenderResult {
	f.Helper()
	result := f.render(req)
	var got []string
	for _, m := range result.Manifests {
		objects, err := manifest.ReadAll(m.File, m.JSON)
		if err != nil {
			f.Fatal(err)
		}
		got = append(got, strings.TrimPrefix(objects[0].Ref.Namespace+"/"+objects[0].Ref.Name, "/"))
	}
	if strings.Join(got, " ") != names || result.Opaque != "" {
		f.Fatalf("got %q (opaque: %q), want %q", got, result.Opaque, names)
	}
	return result
}

// secret stands for anything that must never reach an error.
const secret = "hunter2"

func (f *fixture) wantError(req model.RenderRequest, parts ...string) {
	f.Helper()
	result, err := f.try(req)
	if err == nil || len(result.Manifests) > 0 || strings.Contains(err.Error(), secret) {
		f.Errorf("got %d objects and error %v; want only an error with %q, and no secret", len(result.Manifests), err, parts)
		return
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			f.Errorf("%q lacks %q", err, part)
		}
	}
}

// unchanged renders again as a caller that holds an earlier result.
func (f *fixture) unchanged(req model.RenderRequest, earlier model.RenderResult) bool {
	f.Helper()
	req.Have = earlier.Key
	return f.render(req).Unchanged
}

func chartYAML(name, more string) string {
	return fmt.Sprintf("apiVersion: v2\nname: %s\nversion: 1.0.0\n%s", name, more)
}
