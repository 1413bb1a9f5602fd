package argo

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"unwind/engine/model"
)

func fromYAML(t *testing.T, text string) []byte {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func assertSame[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

const plainSpec = "destination: {name: prod, namespace: web}, source: {repoURL: r, path: p}"

func TestParseApplication(t *testing.T) {
	plain := []model.Source{{RepoURL: "r", Path: "p"}}
	for extra, want := range map[string]model.AppSpec{
		"":                              {},
		"project: team":                 {Project: "team"},
		"Project: wrong-case":           {},
		"sources: []":                   {},
		"syncPolicy: {automated: null}": {},
		"sources: [{repoURL: a, chart: c, helm: {releaseName: x}}, {repoURL: b, ref: values}]": {
			Sources: []model.Source{{RepoURL: "a", Chart: "c", Helm: &model.HelmSource{ReleaseName: "x"}}, {RepoURL: "b", Ref: "values"}},
		},
		"sources: [{repoURL: a}], sourceHydrator: {drySource: {repoURL: dry, path: base}, syncSource: {targetBranch: env, path: out}}": {
			Sources: []model.Source{{RepoURL: "dry", Revision: "env", Path: "out"}},
		},
		"sourceHydrator: {drySource: {repoURL: dry}, syncSource: {repoURL: wet, targetBranch: env}}": {
			Sources: []model.Source{{RepoURL: "wet", Revision: "env"}},
		},
		"syncPolicy: {automated: {}}": {Automated: true},
		"syncPolicy: {automated: {prune: true, selfHeal: true, allowEmpty: true}}": {
			Automated: true, AutoPrune: true, SelfHeal: true, Options: model.AppOptions{AllowEmpty: true},
		},
		"syncPolicy: {automated: {enabled: false, prune: true, selfHeal: true}}": {},
		"syncPolicy: {syncOptions: [Prune=confirm, Prune=false, Delete=false, PruneLast=true, CreateNamespace=true, PrunePropagationPolicy=orphan]}": {
			Options: model.AppOptions{
				Options: model.Options{Prune: model.Confirm, Delete: model.Forbid, PruneLast: true}, CreateNamespace: true, OrphanDependents: true,
			},
		},
	} {
		want.Destination = model.Destination{Name: "prod", Namespace: "web"}
		if want.Project == "" {
			want.Project = "default"
		}
		if want.Sources == nil {
			want.Sources = plain
		}
		got, err := ParseApplication(fromYAML(t, "spec: {"+plainSpec+", "+extra+"}"))
		if err != nil {
			t.Errorf("%s: %v", extra, err)
		}
		assertSame(t, extra, got, want)
	}
}

func TestParseApplicationSaysWhatIsWrongWithoutQuotingIt(t *testing.T) {
	for spec, want := range map[string]string{
		"destination: {name: a}":                                     "it has no source",
		"source: {repoURL: r}, destination: {namespace: a}":          "it has no destination",
		"source: {repoURL: r}, destination: {name: a, server: b}":    "both server and name",
		"sources: [{repoURL: r}, {path: p}], destination: {name: a}": "spec.sources lacks a repoURL",
		"source: {repoURL: r, targetRevision: 1.2345}":               "spec.source.targetRevision must be a string (quote it), not a number",
		"source: {helm: {values: {password: hunter2345}}}":           "spec.source.helm.values must be a string (quote it), not a mapping",
		"syncPolicy: {syncOptions: hunter2345}":                      "spec.syncPolicy.syncOptions must be a list, not a string",
		"syncPolicy: {automated: true}":                              "spec.syncPolicy.automated must be a mapping, not a boolean",
	} {
		_, err := ParseApplication(fromYAML(t, "spec: {"+spec+"}"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "2345") {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestParseLiveApp(t *testing.T) {
	got := ParseLiveApp(fromYAML(t, `
metadata:
  annotations: {argocd.argoproj.io/refresh: hard, argocd.argoproj.io/deletion-approved: "2026-03-01T12:00:00Z"}
  finalizers:
  - resources-finalizer.argocd.argoproj.io/background
  - post-delete-finalizer.argocd.argoproj.io
  - pre-delete-finalizer.argocd.argoproj.io/cleanup
  - example.com/other
operation: {sync: {}}
spec: {`+plainSpec+`}
status:
  conditions: [{type: SyncError, message: refused}, {type: SharedResourceWarning, message: shared}]
  sync: {status: OutOfSync, revision: c3}
  history: [{revision: c1}, {revision: c2, source: {repoURL: r, path: old}}]
  resources:
  - {group: extensions, kind: Ingress, namespace: web, name: wanted, status: Synced}
  - {kind: ConfigMap, namespace: web, name: dropped, status: OutOfSync, requiresPruning: true}
  - {kind: Pod, namespace: web, name: hook, hook: true, requiresPruning: true}
`))
	in := func(kind model.GroupKind, name string) model.Ref {
		return model.Ref{GroupKind: kind, Namespace: "web", Name: name}
	}
	assertSame(t, "app", got, &model.LiveApp{
		Spec: model.AppSpec{
			Project: "default", Destination: model.Destination{Name: "prod", Namespace: "web"}, Sources: []model.Source{{RepoURL: "r", Path: "p"}},
		},
		Resources: []model.AppResource{
			{Ref: in(model.KindIngress, "wanted"), Wanted: true}, {Ref: in(model.KindConfigMap, "dropped"), Prunable: true}, {Ref: in(model.KindPod, "hook")},
		},
		SyncStatus: "OutOfSync", Compared: []string{"c3"}, Synced: []string{"c2"}, SyncedSources: []model.Source{{RepoURL: "r", Path: "old"}},
		Errors: []string{"refused"}, DeletionApproved: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), Refresh: true, Syncing: true,
		Finalizers: model.Finalizers{Cascade: []string{"resources-finalizer.argocd.argoproj.io/background"}, PostDelete: true, PreDeleteCleanup: true},
	})
}

func TestPrunableNeedsARealComparison(t *testing.T) {
	const resources = "resources: [{kind: Secret, name: s, requiresPruning: true, status: OutOfSync}]"
	for status, want := range map[string]bool{
		resources + ", sync: {status: OutOfSync}":                                        true,
		resources + ", sync: {status: OutOfSync}, conditions: [{type: ComparisonError}]": false,
		resources + ", sync: {status: OutOfSync}, conditions: malformed":                 false,
		resources + ", sync: {status: Unknown}":                                          false,
		resources:                                                                        false,
		"resources: [{kind: Secret, name: s, requiresPruning: true, status: Unknown}], sync: {status: OutOfSync}": false,
	} {
		app := ParseLiveApp(fromYAML(t, "{spec: {"+plainSpec+"}, status: {"+status+"}}"))
		assertSame(t, status, app.Resources[0].Prunable, want)
	}
}

func TestOnlyAWholeSuccessfulSyncCounts(t *testing.T) {
	for state, want := range map[string][]string{
		"phase: Succeeded": {"new", "values"},
		"phase: Failed":    {"old"},
		"phase: Succeeded, operation: {sync: {dryRun: true}}":                 {"old"},
		"phase: Succeeded, operation: {sync: {resources: [{kind: Service}]}}": {"old"},
	} {
		app := ParseLiveApp(fromYAML(t, "status: {history: [{revision: old}], operationState: {syncResult: {revisions: [new, values]}, "+state+"}}"))
		assertSame(t, state, app.Synced, want)
	}
}

func TestWhatTheLastSyncOverlooked(t *testing.T) {
	const (
		dropped, other = "{kind: Secret, namespace: shop, name: old}", "{kind: Secret, namespace: elsewhere, name: old}"
		onlyOutOfSync  = "operation: {sync: {syncOptions: [ApplyOutOfSyncOnly=true]}}"
	)
	for state, want := range map[string]bool{
		"phase: Succeeded, syncResult: {resources: [" + other + "]}":                                                   true,
		"phase: Succeeded, syncResult: {resources: [" + other + ", " + dropped + "]}":                                  false,
		"phase: Succeeded, syncResult: {}, " + onlyOutOfSync:                                                           true,
		"phase: Succeeded, syncResult: {}":                                                                             false,
		"phase: Failed, syncResult: {resources: [" + other + "]}":                                                      false,
		"phase: Succeeded, syncResult: {resources: [" + other + "]}, operation: {sync: {resources: [{kind: Secret}]}}": false,
	} {
		app := ParseLiveApp(fromYAML(t, "spec: {source: {repoURL: r}, destination: {name: c}}\nstatus: {sync: {status: OutOfSync}, operationState: {"+state+"}, "+
			"resources: [{kind: Secret, namespace: shop, name: old, status: OutOfSync, requiresPruning: true}]}"))
		assertSame(t, state, app.Resources[0].Overlooked, want)
	}
}

func TestWhatTheLastSyncApplied(t *testing.T) {
	for status, want := range map[string]bool{"Synced": true, "PruneSkipped": false, "Pruned": false} {
		const dropped = "kind: Secret, namespace: shop, name: old"
		app := ParseLiveApp(fromYAML(t, "spec: {source: {repoURL: r}, destination: {name: c}}\nstatus: {sync: {status: OutOfSync}, "+
			"operationState: {phase: Succeeded, syncResult: {resources: [{"+dropped+", status: "+status+"}]}}, "+
			"resources: [{"+dropped+", status: OutOfSync, requiresPruning: true}]}"))
		assertSame(t, status, app.Resources[0].AppliedByLastSync, want)
	}
}

func TestAnInvalidLiveAppKeepsItsProtections(t *testing.T) {
	app := ParseLiveApp(fromYAML(t, "spec: {project: 7, syncPolicy: {syncOptions: [Delete=false]}}"))
	assertSame(t, "invalid", app.Invalid, "spec.project must be a string (quote it), not a number")
	assertSame(t, "Delete=", app.Spec.Options.Delete, model.Forbid)
	assertSame(t, "invalid", ParseLiveApp([]byte("{")).Invalid, "it is not valid JSON")
}

func TestParseSet(t *testing.T) {
	parse := func(text string) *model.SetSpec {
		t.Helper()
		set, err := ParseSet(fromYAML(t, text))
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasPrefix(string(set.JSON), `{"generators":`) {
			t.Errorf("the spec is %s", set.JSON)
		}
		set.JSON = nil
		return set
	}
	const spec = "spec: {generators: [{list: {elements: [{env: a}]}}], syncPolicy: {preserveResourcesOnDeletion: true}"
	declared := parse(spec + "}")
	assertSame(t, "declared", declared, &model.SetSpec{PreserveResources: true, Digest: declared.Digest})
	assertSame(t, "live", parse(spec+`, template: {metadata: {}, spec: {project: ""}}}
metadata: {annotations: {unwind.dev/ephemeral: "true"}, finalizers: [resources-finalizer.argocd.argoproj.io]}
status:
  conditions:
  - {type: ErrorOccurred, status: "True", message: generator failed}
  - {type: ParametersGenerated, status: "False"}
  - {type: ResourcesUpToDate, status: "False", message: not an error}
`), &model.SetSpec{
		PreserveResources: true, Ephemeral: true, Digest: declared.Digest,
		Errors: []string{"generator failed", "ParametersGenerated=False"}, Cascade: []string{"resources-finalizer.argocd.argoproj.io"},
	})
	healthy := parse(spec + "}\nstatus: {conditions: [{type: ErrorOccurred, status: 'False'}, {type: ParametersGenerated, status: 'True'}]}")
	assertSame(t, "errors of a healthy set", healthy.Errors, nil)
	assertSame(t, "digest after an edit is the same", parse(strings.Replace(spec, "env: a", "env: b", 1)+"}").Digest == declared.Digest, false)
	for _, bad := range []string{"metadata: {}", "spec: {syncPolicy: {preserveResourcesOnDeletion: 'yes'}}"} {
		if _, err := ParseSet(fromYAML(t, bad)); err == nil {
			t.Errorf("%s: no error", bad)
		}
	}
}
