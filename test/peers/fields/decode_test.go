package fields

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"unwind/engine/argo"
	"unwind/engine/model"
)

// sample has an item in each list whose items have fields in the tables.
const sample = `
spec:
  destination: {name: cluster}
  syncPolicy: {automated: {}}
  source:
    repoURL: repo
    directory: {}
    helm: {parameters: [{}], fileParameters: [{}]}
    kustomize: {patches: [{}], replicas: [{}]}
status:
  conditions: [{type: SyncError}]
  resources: [{kind: ConfigMap, name: a, status: Synced}, {kind: ConfigMap, name: b, status: OutOfSync, requiresPruning: true}]
  sync: {status: Synced}
  history: [{revision: older, initiatedBy: {automated: true}}]
  operationState: {phase: Succeeded, operation: {initiatedBy: {automated: true}}, syncResult: {revision: newer}}
`

// preconditions has, by a field's prefix, what else must be set for it to count.
var preconditions = map[string][2]string{
	"spec.sourceHydrator.":                        {"spec.sourceHydrator.drySource.repoURL", "dry"},
	"status.operationState.syncResult.resources.": {"status.operationState.syncResult.resources", "[{kind: ConfigMap, name: b}]"},
	"status.history.":                             {"status.operationState.phase", "Failed"},
	"status.operationState.message":               {"status.operationState.phase", "Failed"},
}

// parseWith reads the sample with some fields set, each a path and a YAML value.
func parseWith(t *testing.T, settings ...[2]string) *model.LiveApp {
	t.Helper()
	var app map[string]any
	if err := yaml.Unmarshal([]byte(sample), &app); err != nil {
		t.Fatal(err)
	}
	for _, setting := range settings {
		var value any
		if err := yaml.Unmarshal([]byte(setting[1]), &value); err != nil {
			t.Fatal(err)
		}
		set(app, strings.Split(setting[0], "."), value)
	}
	text, err := json.Marshal(app)
	if err != nil {
		t.Fatal(err)
	}
	return argo.ParseLiveApp(text)
}

func set(object map[string]any, path []string, value any) {
	if len(path) == 1 {
		object[path[0]] = value
		return
	}
	switch next := object[path[0]].(type) {
	case []any:
		set(next[0].(map[string]any), path[1:], value)
	case map[string]any:
		set(next, path[1:], value)
	default:
		object[path[0]] = map[string]any{}
		set(object, path, value)
	}
}

func settingsFor(field string) (settings [][2]string) {
	for prefix, setting := range preconditions {
		if strings.HasPrefix(field, prefix) {
			settings = append(settings, setting)
		}
	}
	return settings
}

func TestHandledFieldsAreRead(t *testing.T) {
	for field, value := range handled {
		settings := settingsFor(field)
		before, after := parseWith(t, settings...), parseWith(t, append(settings, [2]string{field, value})...)
		if unknown := after.Spec.Sources[0].UnknownFields; unknown != "" {
			t.Errorf("%s is listed as handled, but %s is taken for unknown", field, unknown)
		}
		if strings.Contains(after.Invalid, "must be") {
			t.Errorf("%s: the sample value is of the wrong type: %s", field, after.Invalid)
		}
		if reflect.DeepEqual(before, after) {
			t.Errorf("%s is listed as handled, but setting it to %s changes nothing", field, value)
		}
	}
}

func TestHarmlessFieldsAreNotRead(t *testing.T) {
	for _, fields := range harmless {
		for _, field := range fields {
			settings := settingsFor(field)
			if before, after := parseWith(t, settings...), parseWith(t, append(settings, [2]string{field, "other"})...); !reflect.DeepEqual(before, after) {
				t.Errorf("%s is listed as harmless, but it is read, or taken for unknown; move it to the handled fields", field)
			}
		}
	}
}
