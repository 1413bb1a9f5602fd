package harness

import (
	"encoding/json"
	"fmt"

	"unwind/test/controlplane"
)

const (
	// InCluster is the destination that means the main cluster.
	InCluster = "https://kubernetes.default.svc"
	// Cascade is Argo CD's resources finalizer.
	Cascade = "resources-finalizer.argocd.argoproj.io"
	// Cleanup is the finalizer of the test controllers.
	Cleanup = "example.com/cleanup"

	image = "example.invalid/app"
)

// Namespace builds a Namespace.
func Namespace(name string) Object {
	return Parse("{apiVersion: v1, kind: Namespace, metadata: {name: %q}}", name)
}

// Definition builds a CustomResourceDefinition.
func Definition(crd controlplane.CRD) Object { return Parse("%s", crd.Manifest()) }

// Object builds an empty object of any kind, in the world's namespace if the
// kind has one.
func (w *World) Object(apiVersion, kind, name string) Object {
	o := Parse("{apiVersion: %s, kind: %s, metadata: {name: %q}}", apiVersion, kind, name)
	if !o.clusterScoped() {
		o.SetNamespace(w.NS)
	}
	return o
}

// ConfigMap builds a ConfigMap.
func (w *World) ConfigMap(name string) Object {
	return w.Object("v1", "ConfigMap", name).Set("data", "{key: value}")
}

// SecretValue is what every Secret holds under "password".
const SecretValue = "correct-horse-battery-staple"

// Secret builds a Secret.
func (w *World) Secret(name string) Object {
	return w.Object("v1", "Secret", name).Set("stringData.password", "%s", SecretValue)
}

// Service builds a Service for the Deployment of the same name.
func (w *World) Service(name string) Object {
	return w.Object("v1", "Service", name).Set("spec", "{selector: {app: %s}, ports: [{port: 443}]}", name)
}

// Deployment builds a Deployment of one Pod.
func (w *World) Deployment(name string) Object {
	return w.Object("apps/v1", "Deployment", name).Set("spec", `{replicas: 1, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: %s}]}}}`, name, image)
}

// Pod builds a Pod that nothing owns.
func (w *World) Pod(name string) Object {
	return w.Object("v1", "Pod", name).Set("spec.containers", "[{name: main, image: %s}]", image)
}

// Claim builds a PersistentVolumeClaim that binds to no other test's volume.
func (w *World) Claim(name string) Object {
	return w.Object("v1", "PersistentVolumeClaim", name).Set("spec",
		"{storageClassName: %q, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}", w.ID)
}

// Ingress builds an Ingress whose TLS Secret is NAME-tls.
func (w *World) Ingress(name string) Object {
	return w.Object("networking.k8s.io/v1", "Ingress", name).Set("spec",
		"{tls: [{secretName: %[1]s-tls}], defaultBackend: {service: {name: %[1]s, port: {number: 443}}}}", name)
}

// Certificate builds a cert-manager Certificate for the Secret of the same name.
func (w *World) Certificate(name string) Object {
	return w.Object("cert-manager.io/v1", "Certificate", name).Set("spec.secretName", "%s", name)
}

// Widget builds a custom resource of the kind that all tests share.
func (w *World) Widget(name string) Object { return w.Object("example.com/v1", "Widget", name) }

// App builds an Application for the folder of the same name in the world's repository.
func (w *World) App(name string) Object {
	return w.Object("argoproj.io/v1alpha1", "Application", name).In(w.ArgoNS).Set("spec", `{project: default,
  source: {repoURL: %q, targetRevision: main, path: %q}, destination: {server: %q, namespace: %s},
  syncPolicy: {automated: {}}}`, w.Repo.URL, name, InCluster, w.NS)
}

// AppSet builds an ApplicationSet. Generate plays its controller.
func (w *World) AppSet(name string) Object {
	spec, _ := json.Marshal(w.App("{{name}}").Object["spec"])
	return w.Object("argoproj.io/v1alpha1", "ApplicationSet", name).In(w.ArgoNS).Set("spec",
		`{generators: [{plugin: {configMapRef: {name: generator}}}], template: {metadata: {name: "{{name}}"}, spec: %s}}`, spec)
}

// Project builds an AppProject that may deploy anything anywhere.
func (w *World) Project(name string) Object {
	return w.Object("argoproj.io/v1alpha1", "AppProject", name).In(w.ArgoNS).Set("spec",
		`{sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], clusterResourceWhitelist: [{group: "*", kind: "*"}]}`)
}

// ClusterSecret builds the Secret by which Argo CD reaches a cluster as its User.
func (w *World) ClusterSecret(c *Cluster) Object {
	config, _ := json.Marshal(map[string]map[string][]byte{
		"tlsClientConfig": {"caData": c.Plane.CA(), "certData": c.User.Cert, "keyData": c.User.Key},
	})
	return w.Object("v1", "Secret", c.Name).In(w.ArgoNS).Labelled("argocd.argoproj.io/secret-type", "cluster").
		Set("stringData", "{name: %s, server: %q, config: %q}", c.Name, c.User.Server, config)
}

// Numbered builds count objects, named PREFIX-0 and so on.
func Numbered(build func(name string) Object, prefix string, count int) []Object {
	objects := make([]Object, count)
	for i := range objects {
		objects[i] = build(fmt.Sprintf("%s-%d", prefix, i))
	}
	return objects
}
