//go:build bench

package bench

import (
	"fmt"
	"strings"
)

const objectsPerApp = 100

type kind struct{ group, version, name, resource string }

var (
	deployments = kind{"apps", "v1", "Deployment", "deployments"}
	services    = kind{"", "v1", "Service", "services"}
	configMaps  = kind{"", "v1", "ConfigMap", "configmaps"}
	secrets     = kind{"", "v1", "Secret", "secrets"}

	declaredKinds = []kind{deployments, services, configMaps, secrets}
	// derivedKinds get one object for each Deployment or Service, from a controller.
	derivedKinds = []kind{
		{"apps", "v1", "ReplicaSet", "replicasets"},
		{"", "v1", "Endpoints", "endpoints"},
		{"discovery.k8s.io", "v1", "EndpointSlice", "endpointslices"},
	}
)

func (k kind) apiVersion() string { return strings.TrimPrefix(k.group+"/"+k.version, "/") }

// path is that of the kind's collection; an empty namespace means all.
func (k kind) path(namespace string) string {
	path := "/apis/" + k.apiVersion()
	if k.group == "" {
		path = "/api/" + k.version
	}
	if namespace != "" {
		path += "/namespaces/" + namespace
	}
	return path + "/" + k.resource
}

// object is one object of the workload. Its app is also its namespace.
type object struct {
	kind      kind
	app, name string
}

func appNames(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("app-%04d", i)
	}
	return names
}

// objectsOf gives each app 20 Deployments, 20 Services, 40 ConfigMaps and 20 Secrets.
func objectsOf(apps ...string) (objects []object) {
	for _, app := range apps {
		for _, k := range declaredKinds {
			count := 20
			if k == configMaps {
				count = 40
			}
			for i := range count {
				objects = append(objects, object{k, app, fmt.Sprintf("part-%d", i)})
			}
		}
	}
	return objects
}

var bodies = map[kind]string{
	deployments: `spec:
  replicas: 0
  selector:
    matchLabels: {app: NAME}
  template:
    metadata:
      labels: {app: NAME}
    spec:
      containers:
      - name: main
        image: example.invalid/app
        envFrom:
        - configMapRef: {name: NAME}
        - secretRef: {name: NAME}
`,
	services:   "spec:\n  selector: {app: NAME}\n  ports:\n  - port: 443\n",
	configMaps: "data:\n  key: value\n",
	secrets:    "data:\n  password: aHVudGVyMg==\n",
}

// declaredLabel is on every object of the workload.
const declaredLabel = "example.com/bench"

// manifest is the object's YAML; marked adds what Argo CD does when it syncs.
func (o object) manifest(marked bool) string {
	mark := ""
	if marked {
		mark = fmt.Sprintf("  annotations: {argocd.argoproj.io/tracking-id: '%s:%s/%s:%[1]s/%[4]s'}\n", o.app, o.kind.group, o.kind.name, o.name)
	}
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n  namespace: %s\n  labels: {%s: 'yes'}\n%s%s",
		o.kind.apiVersion(), o.kind.name, o.name, o.app, declaredLabel, mark, strings.ReplaceAll(bodies[o.kind], "NAME", o.name))
}

func manifests(objects []object) string {
	var text strings.Builder
	for _, o := range objects {
		text.WriteString("---\n" + o.manifest(false))
	}
	return text.String()
}
