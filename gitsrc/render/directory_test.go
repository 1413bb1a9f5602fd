package render

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"unwind/engine/model"
	"unwind/gitsrc"
	"unwind/test/servers"
)

func TestDirectoryRules(t *testing.T) {
	f := setUp(t, tree{
		"app/.dot.yaml": configMap("dot"), "app/a.yml": configMap("a"), "app/B.YAML": configMap("upper"),
		"app/c.json":    `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c"}}`,
		"app/README.md": "# Notes", "app/values.yaml": "replicas: 1\n", "app/sub/deep/d.yaml": configMap("d"),
		"app/link.yaml": servers.Link("../shared/e.yaml"), "app/linked-dir": servers.Link("../shared"),
		"app/gone.yaml": servers.Link("nowhere"), "shared/e.yaml": configMap("e"), "alias": servers.Link("shared"),
	})
	directory := func(options model.DirectorySource) model.RenderRequest {
		return f.app(model.Source{Path: "app", Directory: &options})
	}
	result := f.want(f.at("./app/"), "dot a c e")
	if got := fmt.Sprint(result.Skipped); got != "[{app/gone.yaml 1 the link leads to no file false} {app/values.yaml 1 the document has no kind false}]" {
		t.Error(got)
	}
	f.want(f.at("alias"), "e")
	f.want(directory(model.DirectorySource{Recurse: true}), "dot a c e d")
	f.want(directory(model.DirectorySource{Recurse: true, Include: "{*.yaml,*.json}", Exclude: "link*"}), "dot c d")
	f.wantError(directory(model.DirectorySource{Include: "{a"}), "not a valid glob")
	root := f.at("app")
	root.Root = true
	f.want(root, "dot a c e d")
	root.Sources[0].Directory = &model.DirectorySource{}
	f.want(root, "dot a c e")
	if _, err := os.Stat(f.cache); !os.IsNotExist(err) {
		t.Errorf("a local repository made a cache directory: %v", err)
	}
}

func TestOnlyAProvenAbsenceIsAMissingPath(t *testing.T) {
	f := setUp(t, tree{"app/a.yaml": configMap("a"), "lost/sub/b.yaml": configMap("b"), "dangling": servers.Link("nowhere")})
	if result, err := f.try(f.at("app/old")); !errors.Is(err, model.ErrPathMissing) || result.Revisions[0].Resolved != f.Git("rev-parse", "HEAD") {
		t.Errorf("got %v, %v", result, err)
	}
	id := f.Git("rev-parse", "HEAD:lost")
	object := filepath.Join(f.Dir, ".git", "objects", id[:2], id[2:])
	if err := os.Rename(object, object+".away"); err != nil {
		t.Fatal(err)
	}
	for _, req := range []model.RenderRequest{f.at("lost/sub"), f.at("dangling"), f.at("app/a.yaml"), f.app(model.Source{Path: "x", Revision: "no-branch"})} {
		if _, err := f.try(req); err == nil || errors.Is(err, model.ErrPathMissing) {
			t.Errorf("taken for a missing path: %v", err)
		}
	}
	f.wantError(f.app(model.Source{Path: ".", Directory: &model.DirectorySource{Recurse: true}}), "missing or damaged Git object")
	if err := os.Rename(object+".away", object); err != nil {
		t.Fatal(err)
	}
	f.want(f.at("lost/sub"), "b")
}

func TestWhatCannotBeReadIsNeverASmallerApp(t *testing.T) {
	f := setUp(t, tree{
		"lfs/a.yaml":  "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
		"up/a.yaml":   servers.Link("../../outside.yaml"),
		"abs/notes":   servers.Link("/nonexistent/file"),
		"loop/a.yaml": servers.Link("a.yaml"),
		"typo/a.yaml": configMap("a") + "---\nknd: Secret\nvalue: " + secret + "\n",
		"huge/a.yaml": strings.Repeat("#", gitsrc.MaxFileSize+1),
		"mod/a.yaml":  configMap("a"),
	})
	f.Git("update-index", "--add", "--cacheinfo", "160000,"+f.Git("rev-parse", "HEAD")+",mod/vendor")
	f.Git("commit", "--message", "Add a submodule")
	for path, want := range map[string]string{
		"lfs": "LFS pointer", "up": "leaves the repository", "abs": "leaves the repository", "../x": "leaves the repository",
		"/app": "leaves the repository", "loop": "circle", "typo": "typo/a.yaml:6", "huge": "limit of 32 MiB", "mod/vendor/x": "submodule",
	} {
		f.wantError(f.at(path), f.Dir, want)
	}
	f.wantError(f.app(model.Source{Path: "mod", Directory: &model.DirectorySource{Recurse: true}}), "mod/vendor is a Git submodule")
	f.want(f.app(model.Source{Path: "mod", Directory: &model.DirectorySource{Recurse: true, Exclude: "vendor/*"}}), "a")
	f.want(f.at("mod"), "a")
}

func TestOnlyConfiguredLocalPathsOpen(t *testing.T) {
	other := servers.NewRepo(t, tree{"a.yaml": configMap("private"), "kustomization.yaml": "resources: [a.yaml]", "values.yaml": "a: b"})
	f := setUp(t, tree{
		"app/a.yaml":              configMap("a"),
		"base/kustomization.yaml": "resources: ['file://" + other.Dir + "']",
		"abs/kustomization.yaml":  "resources: ['" + other.Dir + "']",
		"file/kustomization.yaml": "configMapGenerator: [{name: a, files: ['" + other.Dir + "/a.yaml']}]",
		"dep/Chart.yaml":          chartYAML("dep", "dependencies: [{name: x, version: 1.0.0, repository: 'file://"+other.Dir+"'}]"),
		"chart/Chart.yaml":        chartYAML("chart", ""),
	})
	f.want(f.app(model.Source{RepoURL: "file://" + f.Dir + "/", Path: "app"}), "a")
	for _, url := range []string{other.Dir, "file://" + other.Dir, "FILE://" + other.Dir, f.Dir + "/../" + filepath.Base(other.Dir), "."} {
		f.wantError(f.app(model.Source{RepoURL: url, Path: "."}), gitsrc.ErrLocalPath.Error())
	}
	f.wantError(f.at("base"), gitsrc.ErrLocalPath.Error())
	for _, path := range []string{"abs", "file", "dep"} {
		f.wantError(f.at(path), "leaves the repository")
	}
	for name, want := range map[string]string{
		other.Dir + "/values.yaml": "does not exist", "file://" + other.Dir + "/values.yaml": "only https://", "../../values.yaml": "leaves the repository",
	} {
		f.wantError(f.app(model.Source{Path: "chart", Helm: &model.HelmSource{ValueFiles: []string{name}}}), want)
	}
	f.wantError(f.app(model.Source{RepoURL: other.Dir, Chart: "x", Revision: "1.0.0"}), "cannot be a local path")
	f.wantError(f.app(model.Source{Path: "app", Revision: "refs/../../../" + filepath.Base(other.Dir) + "/.git/refs/heads/main"}), "not found")
}

func TestToolsAndSourceOverrides(t *testing.T) {
	f := setUp(t, tree{
		"jsonnet/a.jsonnet": "{}", "jsonnet/b.yaml": configMap("b"),
		"k/kustomization.yml": "resources: [a.yaml]", "k/a.yaml": configMap("a"), "k/Chart.yaml": chartYAML("k", ""), "k/unused.yaml": configMap("unused"),
		"k/.argocd-source.yaml":      "path: elsewhere\nkustomize: {namePrefix: all-, nameSuffix: -all}",
		"k/.argocd-source-shop.yaml": "kustomize: {namePrefix: shop-}",
		"plain/a.yaml":               configMap("a"),
	})
	f.want(f.at("k"), "shop-a-all") // beside a Chart.yaml, the kustomization wins
	f.want(f.app(model.Source{Path: "plain", Helm: &model.HelmSource{}, Kustomize: &model.KustomizeSource{}}), "a")
	f.want(f.app(model.Source{Path: "plain"}, model.Source{Ref: "values"}, model.Source{Path: "k"}), "a shop-a-all")
	f.wantError(f.at(""), "neither a path nor a chart")
	f.wantError(f.app(model.Source{Path: "plain"}, model.Source{}), "neither a path nor a chart")
	f.wantError(f.app(model.Source{Path: "k", Directory: &model.DirectorySource{Recurse: true}}), "more than one")
	for _, req := range []model.RenderRequest{f.at("jsonnet"), f.app(model.Source{Path: "plain", Plugin: []byte(`{"name":"x"}`)})} {
		if result := f.render(req); result.Opaque == "" || len(result.Manifests) > 0 || result.Revisions[0].Resolved == "" {
			t.Errorf("not opaque: %+v", result)
		}
	}
}
