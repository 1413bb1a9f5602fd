// Package kubetest is the kit for testing the packages that talk to a cluster,
// each against one shared control plane.
package kubetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"unwind/engine/model"
	"unwind/kube"
	"unwind/test/controlplane"
)

// Patience bounds every wait. It is long because a loaded machine is no reason to fail.
const Patience = 2 * time.Minute

// Widget is a custom kind that every control plane has.
var Widget = model.GroupKind{Group: "example.com", Kind: "Widget"}

var (
	plane   *controlplane.Plane
	counter atomic.Int64
)

// Main runs a package's tests with a control plane.
func Main(m *testing.M) {
	var err error
	if plane, err = controlplane.Start(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	plane.Stop()
	os.Exit(code)
}

// World is one test's share of a control plane.
type World struct {
	t     testing.TB
	Plane *controlplane.Plane
	// Namespace is the test's own, and the default for what it creates.
	Namespace string
	// User is who the code under test is. The test itself acts as someone else.
	User controlplane.User

	admin *kube.Client
	http  *http.Client
}

// New gives a test a namespace and a user on the shared control plane.
func New(t testing.TB) *World { return On(t, plane) }

// On is New for another control plane.
func On(t testing.TB, p *controlplane.Plane) *World {
	t.Helper()
	w := &World{t: t, Plane: p, Namespace: fmt.Sprintf("test-%d", counter.Add(1))}
	w.User = p.Admin(w.Namespace)
	tester := p.Admin("tester")
	w.admin = w.Connect(kube.Target{Kubeconfig: tester.Kubeconfig()})
	var err error
	w.http, err = rest.HTTPClientFor(tester.Config())
	w.Must(err)
	w.Create("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", w.Namespace)
	return w
}

// Must ends the test on an error.
func (w *World) Must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// ID is the cluster's identity.
func (w *World) ID() model.ClusterID { return w.admin.ID() }

// Connect connects; with no Kubeconfig or Remote, as User.
func (w *World) Connect(target kube.Target) *kube.Client {
	w.t.Helper()
	if target.Kubeconfig == "" && target.Remote == nil {
		target.Kubeconfig = w.User.Kubeconfig()
	}
	client, err := kube.Connect(w.t.Context(), target)
	w.Must(err)
	w.t.Cleanup(client.Close)
	return client
}

// Ref names an object in the test's namespace, or a cluster-scoped one.
func (w *World) Ref(kind model.GroupKind, name string) model.Ref {
	ref := model.Ref{Cluster: w.ID(), GroupKind: kind, Name: name}
	if served, ok := w.admin.API().Kinds[kind]; served.Namespaced || !ok {
		ref.Namespace = w.Namespace
	}
	return ref
}

// Parse formats YAML, and gives the object's ref and JSON.
func (w *World) Parse(format string, args ...any) (model.Ref, []byte) {
	w.t.Helper()
	body, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	w.Must(err)
	var head struct {
		APIVersion, Kind string
		Metadata         struct{ Name, Namespace string }
	}
	w.Must(json.Unmarshal(body, &head))
	kind := model.GroupKind{Kind: head.Kind}
	if group, _, grouped := strings.Cut(head.APIVersion, "/"); grouped {
		kind.Group = group
	}
	ref := w.Ref(kind, head.Metadata.Name)
	ref.Namespace = cmp.Or(head.Metadata.Namespace, ref.Namespace)
	return ref, body
}

// Create makes an object from YAML.
func (w *World) Create(format string, args ...any) model.Meta {
	w.t.Helper()
	ref, body := w.Parse(format, args...)
	if _, served := w.admin.API().Kinds[ref.GroupKind]; !served {
		w.Eventually("the kind is served", func() bool {
			w.Must(w.admin.Rediscover(w.t.Context()))
			_, served := w.admin.API().Kinds[ref.GroupKind]
			return served
		})
	}
	object, err := w.admin.Write(w.t.Context(), kube.Write{Method: http.MethodPost, Ref: ref, Body: body})
	w.Must(err)
	return object.Meta
}

// ConfigMap makes an empty ConfigMap.
func (w *World) ConfigMap(namespace, name string) model.Meta {
	w.t.Helper()
	return w.Create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}}", namespace, name)
}

// Namespaces makes more namespaces for the test.
func (w *World) Namespaces(count int) []model.Meta {
	w.t.Helper()
	made := make([]model.Meta, count)
	for i := range made {
		made[i] = w.Create("{apiVersion: v1, kind: Namespace, metadata: {name: %s-%d}}", w.Namespace, counter.Add(1))
	}
	return made
}

// Find gives the live object, with its body.
func (w *World) Find(ref model.Ref) (kube.Object, bool) {
	w.t.Helper()
	object, found, err := w.admin.Read(w.t.Context(), ref, true)
	w.Must(err)
	return object, found
}

// Patch sends a merge patch, given as YAML, as the field manager "someone".
func (w *World) Patch(ref model.Ref, patch string) {
	w.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	w.Must(err)
	w.send(http.MethodPatch, ref, "?fieldManager=someone", string(body))
}

// Delete deletes an object with a propagation policy, without waiting.
func (w *World) Delete(ref model.Ref, policy string) {
	w.t.Helper()
	w.send(http.MethodDelete, ref, "?propagationPolicy="+policy, "")
}

func (w *World) send(method string, ref model.Ref, query, body string) {
	w.t.Helper()
	served := w.admin.API().Kinds[ref.GroupKind]
	path := "/api/v1"
	if ref.Group != "" {
		path = "/apis/" + ref.Group + "/" + served.Version
	}
	if served.Namespaced {
		path += "/namespaces/" + ref.Namespace
	}
	req, err := http.NewRequestWithContext(w.t.Context(), method, w.Plane.URL+path+"/"+served.Resource+"/"+ref.Name+query, strings.NewReader(body))
	w.Must(err)
	req.Header.Set("Content-Type", "application/merge-patch+json")
	resp, err := w.http.Do(req)
	w.Must(err)
	defer func() { _ = resp.Body.Close() }()
	if answer, _ := io.ReadAll(resp.Body); resp.StatusCode >= http.StatusMultipleChoices {
		w.t.Fatalf("%s %s: %s", method, ref, answer)
	}
}

// Tenant makes User someone who may do everything in these namespaces only.
func (w *World) Tenant(namespaces ...string) {
	w.t.Helper()
	w.User = w.Plane.Unprivileged(w.Namespace + "-tenant")
	client := w.Connect(kube.Target{})
	for _, namespace := range namespaces {
		w.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: tenant, namespace: %s},
			roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: %s}]}`, namespace, w.User.Name)
		w.Eventually("RBAC takes effect", func() bool {
			allowed, err := client.Allowed(w.t.Context(), "list", model.KindPod, namespace)
			return err == nil && allowed
		})
	}
}

// Requests gives User's requests with a verb, on a resource; "" matches any.
func (w *World) Requests(verb, resource string) []controlplane.Request {
	w.t.Helper()
	all, err := w.Plane.Requests(w.User.Name)
	w.Must(err)
	var matching []controlplane.Request
	for _, r := range all {
		if (verb == "" || r.Verb == verb) && (resource == "" || r.Resource == resource) {
			matching = append(matching, r)
		}
	}
	return matching
}

// Eventually waits until a condition holds.
func (w *World) Eventually(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// DeadAPIService registers a group that nothing serves, and gives the function
// that takes it away. It disturbs every scan, so the test must not be parallel.
func (w *World) DeadAPIService(group string) (remove func()) {
	w.t.Helper()
	service := w.Create(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.%[1]s}, spec: {group: %[1]s, version: v1,
		groupPriorityMinimum: 100, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: %[2]s, name: missing}}}`, group, w.Namespace)
	failed := func() bool {
		w.Must(w.admin.Rediscover(w.t.Context()))
		return w.admin.API().Failed[group] != ""
	}
	w.Eventually("its discovery fails", failed)
	return func() {
		w.Delete(service.Ref, "Background")
		w.Eventually("discovery has dropped it", func() bool { return !failed() })
	}
}
