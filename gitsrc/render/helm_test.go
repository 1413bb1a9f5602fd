package render

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"unwind/engine/model"
	"unwind/test/servers"
)

func (f *fixture) helm(path string, options model.HelmSource) model.RenderRequest {
	return f.app(model.Source{Path: path, Helm: &options})
}

// oneTemplate gives a chart for each template, in a directory named by its key.
func oneTemplate(templates map[string]string) tree {
	files := tree{}
	for dir, template := range templates {
		files[dir+"/Chart.yaml"], files[dir+"/templates/a.yaml"] = chartYAML("app", ""), template
	}
	return files
}

func TestValuesPrecedence(t *testing.T) {
	f := setUp(t, tree{
		"c/Chart.yaml": chartYAML("app", ""), "c/values.yaml": "v: chart", "c/templates/a.yaml": configMap(`{{ .Release.Name }}-{{ .Release.Namespace }}-{{ .Values.v }}`),
		"c/one.yaml": "\ufeffv: one\r\n", "env/a.yaml": "v: a", "env/prod.yaml": "v: prod", "env/z/deep.yaml": "v: deep", "c/name.txt": "file",
	})
	web := servers.Serve(t, http.FileServer(http.Dir(f.Dir)))
	parameter := []model.HelmParameter{{Name: "v", Value: "$ARGOCD_APP_NAME,x$HOME"}}
	for want, options := range map[string]model.HelmSource{
		"shop-prod-chart":  {ValueFiles: []string{"none.yaml", "none/*.yaml"}, IgnoreMissingValueFiles: true},
		"r-n-one":          {ReleaseName: "r", Namespace: "n", ValueFiles: []string{"../env/a.yaml", "one.yaml"}},
		"shop-prod-prod":   {ValueFiles: []string{"/env/$ARGOCD_APP_NAMESPACE.yaml"}},
		"shop-prod-a":      {ValueFiles: []string{"/env/*.yaml", "/env/a.yaml"}},
		"shop-prod-deep":   {ValueFiles: []string{"../env/**/*.yaml"}},
		"web-prod-a":       {ReleaseName: "web", ValueFiles: []string{web.URL + "/env/a.yaml"}},
		"shop-prod-inline": {ValueFiles: []string{"one.yaml"}, Values: "v: inline"},
		"obj-prod-chart":   {ReleaseName: "obj", Values: "v: inline", ValuesObject: []byte(`{"w":1}`)},
		"shop-prod-shop,x": {Values: "v: inline", Parameters: parameter},
		"shop-prod-file":   {Parameters: parameter, FileParameters: []model.HelmFileParameter{{Name: "v", Path: "name.txt"}}},
	} {
		f.want(f.helm("c", options), want)
	}
	f.wantError(f.helm("c", model.HelmSource{ValueFiles: []string{"none.yaml"}}), "c/none.yaml")
	f.wantError(f.helm("c", model.HelmSource{ValueFiles: []string{"$other/a.yaml"}, IgnoreMissingValueFiles: true}), "no Git source")
	f.wantError(f.helm("c", model.HelmSource{ValueFiles: []string{web.URL + "/none.yaml"}, IgnoreMissingValueFiles: true}), "404")
	f.wantError(f.helm("c", model.HelmSource{Values: "a: b\nv: " + secret + ": x"}), "helm.values:2")
}

func TestAParentChartSwitchesAChildOff(t *testing.T) {
	f := setUp(t, tree{
		"Chart.yaml": chartYAML("root", ""), "values.yaml": "apps: {a: true, b: true}",
		"templates/apps.yaml": "{{- range $name, $on := .Values.apps }}{{ if $on }}\n---\n{{- /* no line break */ -}}\n" + configMap("{{ $name }}") + "{{ end }}{{ end }}",
	})
	if result := f.want(f.at("."), "a b"); result.Manifests[0].File != "templates/apps.yaml" || result.Env != "" {
		t.Errorf("%+v", result)
	}
	f.Commit("Switch b off", tree{"values.yaml": "apps: {a: true, b: false}"})
	f.want(f.at("."), "a")
}

func TestCRDsHooksAndIgnoredFiles(t *testing.T) {
	hook := func(name, kind string) string {
		return configMap(name) + "  annotations: {helm.sh/hook: " + kind + "}\n---\n"
	}
	f := setUp(t, tree{
		"Chart.yaml": chartYAML("app", ""), "crds/crd.yaml": configMap("crd"), ".helmignore": "*.off.yaml\n",
		"templates/hooks.yaml": hook("hook", "pre-delete") + hook("test", "test") + hook("unknown", "crd-install"),
		"templates/NOTES.txt":  "Thanks!", "templates/a.off.yaml": configMap("ignored"), "templates/_helpers.tpl": "text",
		"templates/indented.yaml": "  " + configMap("indented"),
	})
	if result := f.want(f.at("."), "crd hook test indented"); !strings.Contains(string(result.Manifests[1].JSON), `"helm.sh/hook":"pre-delete"`) {
		t.Errorf("%s", result.Manifests[1].JSON)
	}
	f.want(f.helm(".", model.HelmSource{SkipCRDs: true, SkipTests: true}), "hook indented")
}

func TestAFinalBlockScalarKeepsItsLineBreak(t *testing.T) {
	f := setUp(t, oneTemplate(map[string]string{"c": configMap("a") + "data:\n  script: |\n    run\n{{- /* eats the break */}}"}))
	if got := string(f.want(f.at("c"), "a").Manifests[0].JSON); !strings.Contains(got, `"run\n"`) {
		t.Error(got)
	}
}

func TestCapabilitiesCountOnlyWhereUsed(t *testing.T) {
	f := setUp(t, oneTemplate(map[string]string{
		"plain": configMap("a"),
		"aware": configMap(`{{ .Capabilities.KubeVersion.Version }}-{{ .Capabilities.APIVersions.Has "example.com/v1" }}`),
	}))
	plain, aware := f.at("plain"), f.at("aware")
	plain.API = &model.API{Version: "v1.33.2-eks-1"}
	aware.API = plain.API
	plainBefore, before := f.want(plain, "a"), f.want(aware, "v1.33.2-false")
	plain.API = &model.API{Version: "v1.34.0", Versions: []string{"example.com/v1"}}
	aware.API, aware.Have = plain.API, before.Key
	if after := f.want(aware, "v1.34.0-true"); after.Inputs != before.Inputs || after.Env == before.Env || !f.unchanged(plain, plainBefore) {
		t.Errorf("an upgrade took %+v to %+v", before, after)
	}
	f.want(f.helm("aware", model.HelmSource{KubeVersion: "1.30.1", APIVersions: []string{"example.com/v1"}}), "v1.30.1-true")
}

func TestMadeUpNamesAreUnstable(t *testing.T) {
	f := setUp(t, oneTemplate(map[string]string{"c": configMap("fixed") + "data: {a: {{ uuidv4 }} }\n---\n" +
		configMap("r{{ randAlphaNum 12 | lower }}") + "---\n" + configMap(`y{{ now | date "2006" }}`)}))
	result := f.render(f.at("c"))
	if m := result.Manifests; m[0].Unstable || !m[1].Unstable || !m[2].Unstable || !f.unchanged(f.at("c"), result) {
		t.Errorf("%+v", result)
	}
	if again := f.render(f.at("c")); again.Inputs != result.Inputs || again.Env == result.Env {
		t.Errorf("two renders by chance claim to agree: %+v", again)
	}
}

func TestTemplatesFailSafely(t *testing.T) {
	files := oneTemplate(map[string]string{
		"env":      configMap(`{{ env "HOME" }}`),
		"fail":     "\n{{ fail (print \"bad password \" .Values.password) }}",
		"nil":      "\n\n{{ .Values.a.b }}",
		"tpl":      `{{ tpl (print "{{ " .Values.password " }}") . }}`,
		"output":   configMap("a") + "---\nknd: {{ .Values.password }}\n",
		"recursed": `{{ tpl .Values.self . }}`,
		"range":    `{{ range until 2000000000 }}x{{ end }}`,
		"repeat":   `{{ repeat 2000000000 "x" }}`,
		"nameless": configMap("{{ .Values.unset }}"),
		"dns":      configMap(`a{{ getHostByName "localhost" }}`),
	})
	f := setUp(t, files)
	values := model.HelmSource{Values: "{password: " + secret + ", self: '{{ tpl .Values.self . }}'}"}
	for dir, want := range map[string]string{
		"env": "env/templates/a.yaml:4", "fail": "fail/templates/a.yaml:2: bad password", "nil": "nil/templates/a.yaml:3: .Values.a.b: nil pointer", "tpl": "tpl/templates/a.yaml:1: error calling tpl",
		"nameless": "no metadata.name", "output": "output/templates/a.yaml: line 6 of its output", "recursed": "over the limit on tpl", "range": "until is over the limit", "repeat": "repeat is over the limit",
	} {
		f.wantError(f.helm(dir, values), want)
	}
	f.want(f.at("dns"), "a")
}

func TestASlowRenderIsRefusedOnce(t *testing.T) {
	f := setUp(t, oneTemplate(map[string]string{"c": `{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}`}))
	f.renderer.timeLimit = 500 * time.Millisecond
	f.wantError(f.at("c"), "over the limit of 500ms for rendering")
	for _, m := range f.renderer.memos {
		m.overrun = make(chan struct{}) // however slow this machine is, the pause has not ended
	}
	if f.rendered(f.at("c")) {
		t.Error("it was rendered again at once")
	}
}

func TestGuardTpl(t *testing.T) {
	for text, want := range map[string]string{
		`tpl x {{ .tpl }} {{ "tpl x }}" }} {{/* it's tpl x */}}`: `tpl x {{ .tpl }} {{ "tpl x }}" }} {{/* it's tpl x */}}`,
		`{{- tpl .a.b $ -}}`:                   `{{- tpl (G .a.b) $ -}}`,
		`{{$x:=tpl "a b" .|trim}}`:             `{{$x:=tpl (G "a b") .|trim}}`,
		"{{ . | tpl\n(tpl (print `)` .a) .)}}": "{{ . | tpl\n(G (tpl (G (print `)` .a)) .))}}",
		`{{ tpl (index . "a").b . }} {{ tpl `:  `{{ tpl (G (index . "a").b) . }} {{ tpl (G )`,
	} {
		if got := strings.ReplaceAll(guardTpl(text), tplGuard, "G"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSchemasValidateButLoadNothing(t *testing.T) {
	web, refuseAll := servers.Serve(t, http.NotFoundHandler()), filepath.Join(t.TempDir(), "false.json")
	if err := os.WriteFile(refuseAll, []byte("false"), 0o600); err != nil {
		t.Fatal(err)
	}
	files := oneTemplate(map[string]string{"own": configMap("a"), "file": configMap("a"), "web": configMap("a")})
	files["own/values.schema.json"] = `{"properties":{"on":{"type":"boolean"},"pin":{"pattern":"^[0-9]+$"}}}`
	files["file/values.schema.json"], files["web/values.schema.json"] = `{"$ref":"file://`+refuseAll+`"}`, `{"$ref":"`+web.URL+`/a.json"}`
	f := setUp(t, files)
	f.wantError(f.helm("own", model.HelmSource{Values: "pin: " + secret}), "own/values.schema.json", ".pin (pattern)")
	f.want(f.helm("own", model.HelmSource{Values: "pin: " + secret, SkipSchemaValidation: true}), "a")
	f.want(f.at("file"), "a")
	if f.want(f.at("web"), "a"); len(web.Requests()) > 0 {
		t.Error("a schema was fetched")
	}
}
