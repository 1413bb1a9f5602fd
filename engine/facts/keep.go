package facts

import (
	"slices"
	"strings"

	"unwind/engine/argo"
	"unwind/engine/model"
)

// keepMark is another tool's way to say "do not delete".
type keepMark struct {
	key, value string
	// asLabel means that the tool reads it from labels too.
	asLabel bool
}

var keepMarks = []keepMark{
	{key: "helm.sh/resource-policy", value: "keep"},
	{key: "kustomize.toolkit.fluxcd.io/prune", value: "disabled", asLabel: true},
	// Flux ignores this spelling, but what its author meant is plain.
	{key: "kustomize.toolkit.fluxcd.io/prune", value: "false", asLabel: true},
	{key: "kustomize.toolkit.fluxcd.io/reconcile", value: "disabled", asLabel: true},
	{key: "kapp.k14s.io/delete-strategy", value: "orphan"},
	{key: "cli-utils.sigs.k8s.io/on-remove", value: "keep"},
	{key: "client.lifecycle.config.k8s.io/deletion", value: "detach"},
}

var systemNamespaces = []string{"default", "kube-system", "kube-public", "kube-node-lease"}

func (p Parser) policy(meta *model.Meta) model.Policy {
	policy := argo.Policy(meta.Annotations)
	policy.Keep = p.keep(meta)
	return policy
}

func (p Parser) keep(meta *model.Meta) string {
	for _, mark := range keepMarks {
		if mark.is(meta.Annotations[mark.key]) || mark.asLabel && mark.is(meta.Labels[mark.key]) {
			return intern(mark.key + ": " + mark.value)
		}
	}
	switch ref := meta.Ref; {
	case ref.GroupKind == model.KindNamespace && slices.Contains(systemNamespaces, ref.Name):
		return "a system Namespace"
	case ref.GroupKind == model.KindNamespace && ref.Name != "" && ref.Name == p.ArgoNamespace:
		return "Argo CD's Namespace"
	case argo.IsOwn(ref, meta.Labels, p.ArgoNamespace):
		return "part of Argo CD"
	case meta.Labels["app.kubernetes.io/part-of"] == "unwind", meta.Labels["app.kubernetes.io/name"] == "unwind":
		return "part of unwind"
	}
	return ""
}

func (m keepMark) is(value string) bool {
	return value != "" && strings.EqualFold(strings.TrimSpace(value), m.value)
}

// toolMarks describes the marks of Helm, Flux and kapp, in that order. Helm's
// managed-by label is none: Argo CD applies it from charts as it finds it.
func toolMarks(meta *model.Meta) string {
	var found []string
	add := func(tool, namespace, name string) {
		switch {
		case name == "":
		case namespace == "":
			found = append(found, tool+" "+name)
		default:
			found = append(found, tool+" "+namespace+"/"+name)
		}
	}
	labels := meta.Labels
	add("Helm release", meta.Annotations["meta.helm.sh/release-namespace"], meta.Annotations["meta.helm.sh/release-name"])
	add("Flux Kustomization", labels["kustomize.toolkit.fluxcd.io/namespace"], labels["kustomize.toolkit.fluxcd.io/name"])
	add("Flux HelmRelease", labels["helm.toolkit.fluxcd.io/namespace"], labels["helm.toolkit.fluxcd.io/name"])
	add("kapp app", "", labels["kapp.k14s.io/app"])
	return intern(strings.Join(found, ", "))
}
