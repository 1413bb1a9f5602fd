package facts

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"unwind/engine/model"
)

var parser = Parser{ArgoNamespace: "gitops"}

func fromYAML(t testing.TB, text string) []byte {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func at(kind model.GroupKind, namespace, name string) model.Ref {
	return model.Ref{Cluster: "c", GroupKind: kind, Namespace: namespace, Name: name}
}

func inWeb(kind model.GroupKind, names ...string) (refs []model.Ref) {
	for _, name := range names {
		refs = append(refs, at(kind, "web", name))
	}
	return refs
}
