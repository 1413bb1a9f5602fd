package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

const (
	first  = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  namespace: shop\ndata:\n  greeting: grüß\n"
	second = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: b\n  namespace: shop\n"
	clean  = first + "---\n" + second

	firstJSON  = `{"apiVersion":"v1","data":{"greeting":"grüß"},"kind":"ConfigMap","metadata":{"name":"a","namespace":"shop"}}`
	secondJSON = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"b","namespace":"shop"}}`
)

func utf16(order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
	return encoded
}

var savedForms = map[string]string{
	"clean.yaml":       clean,
	"crlf.yaml":        strings.ReplaceAll(clean, "\n", "\r\n"),
	"cr.yaml":          strings.ReplaceAll(clean, "\n", "\r"),
	"bom.yml":          "\ufeff" + clean,
	"concatenated.yml": "\ufeff" + first + "---\n\ufeff" + second,
	"utf16le.yaml":     utf16(unicode.LittleEndian, unicode.UseBOM, strings.ReplaceAll(clean, "\n", "\r\n")),
	"utf16be.yaml":     utf16(unicode.BigEndian, unicode.UseBOM, clean),
	"latin1.yaml":      "# caf\xe9\n" + clean,
	"empty-docs.yaml":  "---\n# nothing\n---\n" + first + "--- # next\n\n---\nnull\n---\n" + second + "---\n",
	"framed.yaml":      "%YAML 1.1\n---\n" + first + "...\n---\n" + second + "...\n",
	"no-newline.yaml":  strings.TrimSpace(clean),
	"stream.yaml":      firstJSON + "\n" + secondJSON,
	"flow.yaml":        firstJSON + "\n---\n" + secondJSON,
	"list.json":        "\ufeff" + `{"apiVersion":"v1","kind":"List","items":[` + firstJSON + ",\r\n\t" + secondJSON + "]}",
	"anchors.yaml": `apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: &meta {name: a, namespace: shop}, data: {greeting: grüß}}
- {apiVersion: apps/v1, kind: Deployment, metadata: {<<: *meta, name: b}}
---
{apiVersion: v1, kind: List, items: null}
`,
}

func TestEverySavedFormGivesTheCleanResult(t *testing.T) {
	for name, text := range savedForms {
		objects, skipped, err := Read(name, []byte(text))
		var got []string
		for _, object := range objects {
			got = append(got, string(object.JSON))
		}
		if err != nil || skipped != nil || !reflect.DeepEqual(got, []string{firstJSON, secondJSON}) {
			t.Errorf("%s: got %v, skipped %v, error %v", name, got, skipped, err)
		}
	}
}

func TestObjectsKnowTheirPlaceAndIdentity(t *testing.T) {
	objects, _, err := Read("a.yaml", []byte("# title\n\n"+clean))
	if err != nil || len(objects) != 2 {
		t.Fatal(objects, err)
	}
	if got := fmt.Sprint(objects[0].Line, objects[1].Line, objects[1].Ref.GroupKind, objects[1].Ref); got != "3 11 Deployment.apps Deployment shop/b" {
		t.Error(got)
	}
}

func TestScalarsMeanWhatKubernetesTakesThemFor(t *testing.T) {
	text := second + "spec: {on: yes, 8: 010, big: 12345678901234567890, f: 1.5, day: 2024-01-02, none: ~, s: \"a\\tb\\\"<\", bin: !!binary aGk=}\n"
	objects, err := ReadAll("a.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	want, err := yaml.YAMLToJSON([]byte(text))
	if err != nil || string(objects[0].JSON) != string(want) {
		t.Errorf("got %s, want %s (%v)", objects[0].JSON, want, err)
	}
}

func TestFilesWithoutObjects(t *testing.T) {
	for text, want := range map[string]string{
		"":                 "nothing",
		"# kind: x\n---\n": "nothing",
		"# +argocd:skip-file-rendering\n" + clean: "nothing",
		"replicas: 3\n":                "skipped",
		"kind: Deployment\nimage: x\n": "skipped",
		"Just some prose.\n":           "skipped",
		"a: {{ .Values.a }}\n":         "skipped",
		"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n": "skipped",
		strings.Replace(first, "kind:", "knd:", 1):                           "suspect",
		strings.Replace(first, "apiVersion:", "apiversion:", 1):              "suspect",
		utf16(unicode.LittleEndian, unicode.IgnoreBOM, second):               "suspect",
	} {
		objects, skipped, err := Read("a.yaml", []byte(text))
		got := "nothing"
		if skipped != nil {
			got = map[bool]string{false: "skipped", true: "suspect"}[skipped.Suspect]
		}
		if got != want || len(objects) > 0 || err != nil {
			t.Errorf("%q: got %s, %d objects, error %v; want %s", text, got, len(objects), err, want)
		}
	}
}

func aliasBomb(leaf string, levels, width int) string {
	text := "l0: &l0 " + leaf + "\n"
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf("l%d: &l%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), width))
	}
	return text
}

func TestDamageIsAnErrorThatQuotesNothing(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"a.yaml", first + "---\n" + strings.Replace(second, "kind:", "knd:", 1), "a.yaml:9: the document has no kind"},
		{"a.yaml", "hunter2: x\n---\n" + second, "a.yaml:1: the document has no kind"},
		{"a.yaml", strings.Replace(first, "  name:", "  nme:", 1), "a.yaml:1: the object has no metadata.name"},
		{"a.yaml", strings.Replace(first, "name: a", "name: 123", 1), "put it in quotes"},
		{"a.yaml", strings.Replace(first, "ConfigMap", "ConfigMap.", 1), "the kind has characters"},
		{"a.yaml", strings.ReplaceAll(first, "  ", "\t"), "not tabs"},
		{"a.yaml", strings.Replace(first, "kind: ", "kind:\u00a0", 1), "non-breaking space"},
		{"a.yaml", first + second, "a.yaml:9: two objects in one document"},
		{"a.yaml", clean + "x: hunter2: y\n", "a.yaml:14: invalid YAML: mapping values"},
		{"a.yaml", first + "<<<<<<< HEAD\nx: 1\n=======\n", "invalid YAML"},
		{"a.yaml", first + "x: *hunter2\n", "an alias names no anchor"},
		{"a.yaml", first + "x: !!int hunter2\n", "invalid YAML"},
		{"a.yaml", first + "x: {{ hunter2 }}\n", "is it a template?"},
		{"a.yaml", "apiVersion: v1\nkind: List\nmetadata: {}\nitms: []\n", "no metadata.name"},
		{"a.yaml", "apiVersion: v1\nkind: List\nitems: [" + firstJSON + ", hunter2]\n", "no kind"},
		{"a.json", "{\n\"a\": hunter2}", "a.json:2: invalid JSON"},
		{"a.json", firstJSON + "\n" + secondJSON, "a.json:2: a JSON file must hold exactly one object"},
		{"a.json", "", "ends too early"},
		{"a.yaml", aliasBomb("x", 9, 9), "limit on YAML aliases"},
		{"a.yaml", aliasBomb(strings.Repeat("x", 1<<20), 2, 20), "limit of 128 MiB"},
		{"a.yaml", "a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "limit of 200 levels"},
		{"a.yaml", "a: " + strings.Repeat("[", 50000), "limit of 200 levels"},
	} {
		objects, _, err := Read(c.file, []byte(c.text))
		if err == nil || objects != nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for name, text := range savedForms {
		f.Add([]byte(text), strings.HasSuffix(name, ".json"))
	}
	f.Add([]byte(aliasBomb("x", 3, 3)), false)
	f.Fuzz(func(t *testing.T, data []byte, isJSON bool) {
		objects, skipped, err := Read(map[bool]string{false: "a.yaml", true: "a.json"}[isJSON], data)
		if (err != nil || skipped != nil) && len(objects) > 0 {
			t.Fatal("a damaged file gave some of its objects")
		}
		if fault, ok := errors.AsType[*Error](err); err != nil && (!ok || fault.Line < 1) {
			t.Fatalf("an error without a line: %v", err)
		}
		for _, object := range objects {
			if !json.Valid(object.JSON) || object.Ref.Kind == "" {
				t.Fatalf("not an object: %s", object.JSON)
			}
			again, err := ReadAll("again.json", object.JSON)
			if err != nil || len(again) != 1 || strings.ToValidUTF8(object.Ref.String(), "") == object.Ref.String() && again[0].Ref != object.Ref {
				t.Fatalf("%s reads back as %v, %v", object.JSON, again, err)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	text := []byte(strings.Repeat(clean+"---\n", 500))
	for b.Loop() {
		if objects, _, _ := Read("a.yaml", text); len(objects) != 1000 {
			b.Fatal(len(objects))
		}
	}
}
