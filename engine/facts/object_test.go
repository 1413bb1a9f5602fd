package facts

import (
	"strings"
	"testing"
	"time"

	"unwind/engine/model"
)

type pairs = map[string]string

func TestObjectFromMetadata(t *testing.T) {
	now := time.Now()
	meta := model.Meta{
		Ref: at(model.KindSecret, "web", "tls"), UID: "u", Version: "7", Created: now.Add(-time.Hour), Deleted: now.Add(-time.Minute),
		Finalizers: []string{"example.com/hold"}, Manager: "helm",
		Owners: []model.Owner{{GroupKind: model.GroupKind{Group: "extensions", Kind: "Ingress"}, Name: "shop", UID: "o", Controller: true}},
		Labels: pairs{"app.kubernetes.io/instance": "shop"},
		Annotations: pairs{
			"argocd.argoproj.io/tracking-id": "shop:/Secret:web/tls", "argocd.argoproj.io/sync-wave": "3",
			"cert-manager.io/certificate-name": "cert", "kubernetes.io/service-account.name": "robot",
			"config.kubernetes.io/depends-on": "apps/namespaces/db/StatefulSet/pg, /Namespace/db,nonsense,a/b/c/d/e",
		},
	}
	got := parser.Object(meta, nil, now)
	meta.Finalizers[0], meta.Owners[0].Name = "changed", "changed"
	same(t, "object", got, &model.Object{
		Ref: meta.Ref, UID: "u", Version: "7", Created: meta.Created, Deleted: meta.Deleted, Seen: now,
		Finalizers: []string{"example.com/hold"}, Manager: "helm",
		Owners: []model.Owner{{GroupKind: model.KindIngress, Name: "shop", UID: "o", Controller: true}},
		Marks:  model.Marks{Annotated: "shop", Labelled: "shop"}, Policy: model.Policy{Wave: 3},
		Links: &model.Links{
			DependsOn: []model.Ref{at(model.KindStatefulSet, "db", "pg"), at(model.KindNamespace, "", "db")}, Certificate: "cert", TokenOf: "robot",
		},
	})
	same(t, "links of a plain object", parser.Object(model.Meta{Ref: meta.Ref}, nil, now).Links, nil)
}

func TestKeep(t *testing.T) {
	const argo, flux = "part of Argo CD", "kustomize.toolkit.fluxcd.io/"
	plain, ofArgo := at(model.KindConfigMap, "web", "c"), pairs{"app.kubernetes.io/part-of": "argocd"}
	for _, c := range []struct {
		ref                 model.Ref
		labels, annotations pairs
		want                string
	}{
		{ref: plain},
		{plain, nil, pairs{"helm.sh/resource-policy": " Keep"}, "helm.sh/resource-policy: keep"},
		{plain, nil, pairs{"helm.sh/resource-policy": "delete"}, ""},
		{plain, pairs{flux + "prune": "disabled"}, nil, flux + "prune: disabled"},
		{plain, nil, pairs{flux + "reconcile": "disabled"}, flux + "reconcile: disabled"},
		{plain, nil, pairs{flux + "prune": "enabled"}, ""},
		{plain, nil, pairs{"kapp.k14s.io/delete-strategy": "orphan"}, "kapp.k14s.io/delete-strategy: orphan"},
		{plain, nil, pairs{"cli-utils.sigs.k8s.io/on-remove": "keep"}, "cli-utils.sigs.k8s.io/on-remove: keep"},
		{plain, pairs{"app.kubernetes.io/name": "unwind"}, nil, "part of unwind"},
		{plain, pairs{"app.kubernetes.io/part-of": "unwind"}, nil, "part of unwind"},
		{plain, ofArgo, nil, argo},
		{ref: at(model.KindNamespace, "", "kube-node-lease"), want: "a system Namespace"},
		{ref: at(model.KindNamespace, "", "gitops"), want: "Argo CD's Namespace"},
		{ref: at(model.KindNamespace, "", "web")},
		{ref: at(model.KindConfigMap, "web", "default")},
		{ref: at(model.KindCRD, "", "appprojects.argoproj.io"), want: argo},
		{ref: at(model.KindCRD, "", "rollouts.argoproj.io")},
		{ref: at(model.KindConfigMap, "gitops", "argocd-cm"), want: argo},
		{ref: at(model.KindSecret, "gitops", "argocd-repo-server-tls"), want: argo},
		{ref: at(model.KindConfigMap, "web", "argocd-cm")},
		{ref: at(model.KindDeployment, "gitops", "argocd-image-updater")},
		{ref: at(model.KindDeployment, "gitops", "server")},
		{ref: at(model.KindAppProject, "gitops", "default"), want: argo},
		{ref: at(model.KindAppProject, "gitops", "team"), labels: ofArgo},
		{ref: at(model.KindApplication, "gitops", "argocd-server"), labels: ofArgo},
		{ref: at(model.KindApplicationSet, "gitops", "all"), labels: ofArgo},
		{ref: at(model.KindSecret, "gitops", "edge"), labels: pairs{"app.kubernetes.io/part-of": "argocd", "argocd.argoproj.io/secret-type": "cluster"}},
	} {
		o := parser.Object(model.Meta{Ref: c.ref, Labels: c.labels, Annotations: c.annotations}, nil, time.Time{})
		same(t, c.ref.String(), o.Policy.Keep, c.want)
	}
}

func TestToolMarks(t *testing.T) {
	same(t, "managed-by alone", toolMarks(&model.Meta{Labels: pairs{"app.kubernetes.io/managed-by": "Helm"}}), "")
	same(t, "all tools", toolMarks(&model.Meta{
		Annotations: pairs{"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "web"},
		Labels: pairs{
			"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux",
			"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": "flux", "kapp.k14s.io/app": "17",
		},
	}), "Helm release web/shop, Flux Kustomization flux/apps, Flux HelmRelease flux/shop, kapp app 17")
}

func TestDeclare(t *testing.T) {
	unnamed := at(model.KindJob, "", "")
	for text, want := range map[string]model.Declared{
		"{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: a, namespace: web}}": {Ref: at(model.KindIngress, "web", "a")},
		"{apiVersion: v1, kind: Secret, metadata: {name: a, Namespace: typo, labels: null}}":   {Ref: at(model.KindSecret, "", "a")},
	} {
		want.File, want.Unstable = "a.yaml", true
		got, err := parser.Declare(model.Manifest{JSON: fromYAML(t, text), File: "a.yaml", Unstable: true}, "c")
		same(t, "error", err, nil)
		same(t, text, got, want)
	}
	for annotations, want := range map[string]model.Policy{
		"argocd.argoproj.io/sync-wave: 5, other: null":                 {Wave: 5},
		"argocd.argoproj.io/sync-options: Prune=false, replicas: 1.5":  {Options: model.Options{Prune: model.Forbid}},
		"argocd.argoproj.io/sync-options: [Prune=false, Delete=false]": {Options: model.Options{Prune: model.Forbid, Delete: model.Forbid}},
		"argocd.argoproj.io/sync-options: {Prune: false}":              {Options: model.Options{Prune: model.Forbid}},
		"kustomize.toolkit.fluxcd.io/prune: false":                     {Keep: "kustomize.toolkit.fluxcd.io/prune: false"},
	} {
		text := "{apiVersion: batch/v1, kind: Job, metadata: {generateName: run-, labels: {version: 2}, annotations: {" + annotations + "}}}"
		got, err := parser.Declare(model.Manifest{JSON: fromYAML(t, text)}, "c")
		same(t, "error", err, nil)
		same(t, annotations, got, model.Declared{Ref: unnamed, Policy: want})
	}
}

func TestDeclareNamesTheFileAndTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"[a]":                                                  "it must be a mapping, not a list",
		"{apiVersion: v1, metadata: {name: a}}":                "has no kind",
		"{kind: Secret, metadata: {name: a}}":                  `"Secret" has no apiVersion`,
		"{apiVersion: a/b/c, kind: Secret}":                    "GROUP/VERSION",
		"{apiVersion: v1, kind: Secret}":                       "has no metadata.name",
		"{apiVersion: v1, kind: Secret, metadata: {name: 12}}": "metadata.name must be a string",
		"{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: [b]}}": "metadata.annotations must be a mapping",
	} {
		_, err := parser.Declare(model.Manifest{JSON: fromYAML(t, text), File: "a.yaml", Line: 4}, "c")
		if err == nil || !strings.HasPrefix(err.Error(), "a.yaml:4: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestCRDScope(t *testing.T) {
	for scope, want := range map[string][2]bool{"Namespaced": {true, true}, "Cluster": {false, true}, "namespaced": {}, "null": {}} {
		kind, namespaced, ok := CRDScope(fromYAML(t, "spec: {group: example.com, names: {kind: Widget}, scope: "+scope+"}"))
		same(t, scope, [2]bool{namespaced, ok}, want)
		same(t, scope+" gives the kind", kind == model.GroupKind{Group: "example.com", Kind: "Widget"}, ok)
	}
}

func BenchmarkObject(b *testing.B) {
	meta := model.Meta{
		Ref: at(model.KindDeployment, "web", "shop"), Labels: pairs{"app.kubernetes.io/instance": "shop"},
		Annotations: pairs{"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:web/shop"},
	}
	for name, body := range map[string][]byte{"metadata": nil, "body": fromYAML(b, "spec: {template: {spec: "+busyPod+"}}")} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				parser.Object(meta, body, time.Time{})
			}
		})
	}
}
