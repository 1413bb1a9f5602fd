package render

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"unwind/engine/model"
	"unwind/test/servers"
)

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {containers: [{name: web, image: "nginx:1"}]}}}
`

func TestKustomizeOverrides(t *testing.T) {
	f := setUp(t, tree{
		"base/kustomization.yaml": "resources: [web.yaml, old.yaml]", "base/web.yaml": deployment, "base/old.yaml": configMap("old"),
		"app/kustomization.yaml":   "\ufeffbases: [../base]\r\nnamePrefix: own-\r\ncommonLabels: {own: label}\r\n",
		"extra/kustomization.yaml": "kind: Component\nresources: [a.yaml]", "extra/a.yaml": configMap("extra"),
		"none/kustomization.yaml": "resources: []",
	})
	f.want(f.at("app"), "own-web own-old")
	f.want(f.at("none"), "")
	options := &model.KustomizeSource{
		NamePrefix: "p-", NameSuffix: "-s", Namespace: "ns", Components: []string{"../extra", "../gone"}, IgnoreMissingComponents: true,
		Patches: []byte(`[{"patch":"{$patch: delete, apiVersion: v1, kind: ConfigMap, metadata: {name: old}}"}]`),
		Images:  []string{"nginx=mirror:5000/nginx:2"}, Replicas: []byte(`[{"name":"web","count":"3"}]`),
		CommonLabels: map[string]string{"app": "$ARGOCD_APP_NAME"}, CommonAnnotations: map[string]string{"note": "$kept"},
	}
	web := string(f.want(f.app(model.Source{Path: "app", Kustomize: options}), "ns/p-web-s ns/p-extra-s").Manifests[0].JSON)
	for _, want := range []string{`"mirror:5000/nginx:2"`, `"replicas":3`, `"matchLabels":{"app":"shop","own":"label"}`, `"note":"$kept"`} {
		if !strings.Contains(web, want) {
			t.Errorf("%s lacks %s", web, want)
		}
	}
	options.IgnoreMissingComponents = false
	f.wantError(f.app(model.Source{Path: "app", Kustomize: options}), "../gone does not exist")
}

func TestRemoteBasesAndFiles(t *testing.T) {
	base := servers.NewRepo(t, tree{
		"overlay/kustomization.yaml": "resources: [../base]\nnamePrefix: r-", "base/kustomization.yaml": "resources: [a.yaml]",
		"base/a.yaml": configMap("a"), "single.yaml": configMap("single"), "patch.yaml": "- {op: replace, path: /metadata/name, value: patched}",
	})
	git, web := servers.Serve(t, servers.SmartHTTP(t, base.Dir)), servers.Serve(t, http.FileServer(http.Dir(base.Dir)))
	f := setUp(t, tree{"kustomization.yaml": fmt.Sprintf("resources: ['%s//overlay?ref=main', %s/single.yaml]\npatches: [{path: %[2]s/patch.yaml, target: {name: single}}]",
		git.URL+servers.RepoPath, web.URL)})
	req := f.at(".")
	first := f.want(req, "r-a patched")
	if base.Commit("Unrelated", tree{"README.md": "x"}); !f.unchanged(req, first) {
		t.Error("an unrelated commit changed the key")
	}
	req.Have = first.Key
	base.Commit("Rename", tree{"base/a.yaml": configMap("b")})
	req.Have = f.want(req, "r-b patched").Key
	base.Commit("Rename", tree{"single.yaml": configMap("other")})
	req.Have = f.want(req, "r-b other").Key
	git.Override(http.NotFoundHandler())
	f.wantError(req, git.URL, "404")
}

func TestParseRemoteBase(t *testing.T) {
	for entry, want := range map[string]remoteBase{
		"github.com/org/repo/a/b?ref=v1":               {repo: "https://github.com/org/repo", dir: "a/b", revision: "v1"},
		"https://host.test/group/sub/repo.git/a?ref=x": {repo: "https://host.test/group/sub/repo.git", dir: "a", revision: "x"},
		"git::https://host.test/a/b/c//d?version=2":    {repo: "https://host.test/a/b/c", dir: "d", revision: "2"},
		"git@host.test:org/repo":                       {repo: "git@host.test:org/repo", dir: "."},
		"ssh://git@host.test:2222/org/repo/a":          {repo: "ssh://git@host.test:2222/org/repo", dir: "a"},
		"https://host.test/org/project/_git/repo/a":    {repo: "https://host.test/org/project/_git/repo", dir: "a"},
		"file:///srv/repo//a":                          {repo: "file:///srv/repo", dir: "a"},
		"https://host.test/org/repo/v1/install.yaml":   {isFile: true},
		"../base": {},
	} {
		if got, _ := parseRemoteBase(entry); got != want {
			t.Errorf("%s: got %+v, want %+v", entry, got, want)
		}
	}
}

func TestKustomizePlugins(t *testing.T) {
	web := servers.Serve(t, http.NotFoundHandler())
	patch := "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: %s}"
	f := setUp(t, tree{
		"builtin/kustomization.yaml": "resources: [a.yaml]\ntransformers: [prefix.yaml]", "builtin/a.yaml": configMap("a"),
		"builtin/prefix.yaml":       "{apiVersion: builtin, kind: PrefixTransformer, metadata: {name: p}, prefix: p-, fieldSpecs: [{path: metadata/name}]}",
		"exec/kustomization.yaml":   "generators: [ksops.yaml]",
		"exec/ksops.yaml":           "{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {name: s}}",
		"inline/kustomization.yaml": fmt.Sprintf("transformers: ['"+patch+"']", web.URL),
		"built/kustomization.yaml":  "transformers: [config]", "built/config/p.yaml": fmt.Sprintf(patch, "harmless.yaml"),
		"built/config/kustomization.yaml": "resources: [p.yaml]\npatches: [{target: {name: p}, patch: '- {op: replace, path: /path, value: \"" + web.URL + "\"}'}]",
	})
	f.want(f.at("builtin"), "p-a")
	if result := f.render(f.at("exec")); !strings.Contains(result.Opaque, "ksops") {
		t.Errorf("%+v", result)
	}
	f.wantError(f.at("inline"), "cannot be a URL")
	if f.wantError(f.at("built"), "cannot be a URL"); len(web.Requests()) > 0 {
		t.Error("Kustomize fetched a URL by itself")
	}
}

func TestKustomizeErrorsNameTheFileAndQuoteNothing(t *testing.T) {
	bomb := configMap("a") + "l0: &l0 x\n"
	for i := range 12 {
		bomb += fmt.Sprintf("l%d: &l%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*l%d,", i), 9))
	}
	withSecret := "data: {password: " + secret + "}\n"
	cases := map[string][3]string{
		"syntax":    {"resources: [a.yaml]", configMap("a") + "x: " + secret + ": y\n", "syntax/a.yaml:5"},
		"kind":      {"resources: [a.yaml]", "apiVersion: v1\nknd: Secret\n" + withSecret, "kind/a.yaml:1"},
		"missing":   {"resources: [b.yaml]", "", "missing/kustomization.yaml: b.yaml does not exist"},
		"field":     {"resourses: [a.yaml]", "", "no field resourses"},
		"empty":     {"# resources: [a.yaml]", "", "is empty"},
		"literal":   {"secretGenerator: [{name: s, literals: [" + secret + "]}]", "", "literal/kustomization.yaml"},
		"patch":     {"patches: [{patch: 'password: " + secret + "'}]", "", "patch/kustomization.yaml"},
		"patchfile": {"patches: [{path: a.yaml}]", configMap("none") + withSecret, "patchfile/kustomization.yaml"},
		"op":        {"resources: [a.yaml]\npatches: [{target: {name: a}, patch: '- {op: replace, path: /x/y, value: " + secret + "}'}]", configMap("a") + withSecret, "op/kustomization.yaml"},
		"twice":     {"resources: [a.yaml]", configMap("a") + withSecret + "---\n" + configMap("a") + withSecret, "already registered"},
		"env":       {"secretGenerator: [{name: s, envs: [a.yaml]}]", "a=\xff" + secret, "env/kustomization.yaml"},
		"cycle":     {"resources: [.]", "", "cycle"},
		"lfs":       {"resources: [a.yaml]", "version https://git-lfs.github.com/spec/v1\n", "LFS pointer"},
		"up":        {"resources: [../../x]", "", "leaves the repository"},
		"bomb":      {"resources: [a.yaml]", bomb, "limit on YAML aliases"},
	}
	files := tree{"top/kustomization.yaml": "resources: [../twice]"}
	for dir, c := range cases {
		files[dir+"/kustomization.yaml"], files[dir+"/a.yaml"] = c[0], c[1]
	}
	f := setUp(t, files)
	for dir, c := range cases {
		f.wantError(f.at(dir), c[2])
	}
	f.wantError(f.at("top"), ": twice: ")
}

func TestGeneratorsDoNotReadTheEnvironment(t *testing.T) {
	f := setUp(t, tree{"kustomization.yaml": "configMapGenerator: [{name: a, envs: [a.env]}]", "a.env": "PATH\n"})
	if got := string(f.render(f.at(".")).Manifests[0].JSON); !strings.Contains(got, `"PATH":""`) {
		t.Error(got)
	}
}

func TestKustomizeHelmCharts(t *testing.T) {
	published := &servers.Charts{}
	published.Publish("web", "1.0.0", tree{
		"templates/a.yaml": configMap("{{ .Release.Name }}-{{ .Values.a }}-{{ .Values.b }}") + "  namespace: {{ .Release.Namespace }}\n---\n" + configMap("fixed") + "  namespace: other\n",
		"crds/crd.yaml":    configMap("crd"),
	})
	f := setUp(t, tree{
		"app/kustomization.yaml": "resources: [../base]\nnamespace: prod\nnamePrefix: p-", "base/values.yaml": "{a: file, b: file}",
		"base/kustomization.yaml": "helmCharts: [{name: web, version: 1.0.0, releaseName: r, valuesFile: values.yaml, valuesInline: {b: inline}, repo: '" + servers.Serve(t, published).URL + "'}]",
		"own/kustomization.yaml":  "helmCharts: [{name: local}]", "own/charts/local/Chart.yaml": chartYAML("local", ""),
		"own/charts/local/templates/a.yaml": configMap("r{{ randNumeric 12 }}") + "---\n" + configMap("fixed"),
	})
	if result := f.want(f.at("app"), "prod/p-r-file-inline other/p-fixed"); strings.Contains(string(result.Manifests[0].JSON), "helm-generated") {
		t.Errorf("%s", result.Manifests[0].JSON)
	}
	if m := f.render(f.at("own")).Manifests; len(m) != 2 || !m[0].Unstable || m[1].Unstable {
		t.Errorf("%+v", m)
	}
}

// Not parallel: the turn is shared by the whole process.
func TestABuildPastItsLimitTurnsOthersAwayUntilItEnds(t *testing.T) {
	slow, err := takeTurn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	slow.overrun()
	if _, err := takeTurn(t.Context()); err == nil || !strings.Contains(err.Error(), "time limit") {
		t.Errorf("got %v", err)
	}
	slow.end(false)
	for { // one more caller may be turned away as it ends
		if next, err := takeTurn(t.Context()); err == nil {
			next.end(false)
			return
		}
	}
}

func TestACustomSchemaDoesNotReachTheNextBuild(t *testing.T) {
	const widget = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\n"
	f := setUp(t, tree{
		"custom/kustomization.yaml": "resources: [a.yaml]\nnamespace: ns\nopenapi: {path: schema.json}", "custom/a.yaml": widget,
		"custom/schema.json": `{"swagger":"2.0","paths":{"/apis/example.com/v1/widgets":{"get":{` +
			`"x-kubernetes-group-version-kind":{"group":"example.com","version":"v1","kind":"Widget"}}}}}`,
		"stock/kustomization.yaml": "resources: [a.yaml]\nnamespace: ns", "stock/a.yaml": widget,
	})
	f.want(f.at("custom"), "w")
	f.want(f.at("stock"), "ns/w")
}
