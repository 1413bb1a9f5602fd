package apps

import (
	"slices"

	"unwind/engine/model"
)

type scopeKey struct {
	cluster model.ClusterID
	kind    model.GroupKind
}

// clusterScoped are Kubernetes' own kinds that have no namespace, by group. They
// matter only where no cluster can be asked.
var clusterScoped = map[string][]string{
	"":                             {"Namespace", "Node", "PersistentVolume"},
	"apiextensions.k8s.io":         {"CustomResourceDefinition"},
	"apiregistration.k8s.io":       {"APIService"},
	"certificates.k8s.io":          {"CertificateSigningRequest", "ClusterTrustBundle"},
	"flowcontrol.apiserver.k8s.io": {"FlowSchema", "PriorityLevelConfiguration"},
	"networking.k8s.io":            {"IngressClass", "IPAddress", "ServiceCIDR"},
	"node.k8s.io":                  {"RuntimeClass"},
	"policy":                       {"PodSecurityPolicy"},
	"rbac.authorization.k8s.io":    {"ClusterRole", "ClusterRoleBinding"},
	"resource.k8s.io":              {"DeviceClass", "ResourceSlice"},
	"scheduling.k8s.io":            {"PriorityClass"},
	"storage.k8s.io":               {"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"},
}

// namespaced asks discovery, then what was known before, so that an outage
// cannot give an object another identity, and then the app's own CRDs. Like
// Argo CD, it takes an unknown kind to be namespaced.
func (w *walk) namespaced(b *branch, kind model.GroupKind, shipped map[model.GroupKind]bool) bool {
	if served, ok := b.api.Lookup(kind); ok {
		return served.Namespaced
	}
	if namespaced, ok := w.scopes[scopeKey{b.Cluster, kind}]; ok {
		return namespaced
	}
	if namespaced, ok := shipped[kind]; ok {
		return namespaced
	}
	return kind.Group != model.KindMutatingWebhook.Group && !slices.Contains(clusterScoped[kind.Group], kind.Kind)
}
