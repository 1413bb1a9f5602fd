package live

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"unwind/engine/argo"
	"unwind/engine/config"
	"unwind/engine/model"
	"unwind/test/kubetest"
)

func settingsOf(id model.ClusterID) model.Need { return model.Need{Cluster: id, Depth: model.Settings} }

func argoSecret(w *kubetest.World, name, labels string, data map[string]string) model.Meta {
	text, err := json.Marshal(data)
	w.Must(err)
	return w.Create("{apiVersion: v1, kind: Secret, metadata: {name: %s, labels: {argocd.argoproj.io/secret-type: %s}}, stringData: %s}", name, labels, text)
}

func clusterSecretFor(w, target *kubetest.World, name, server, team string) model.Meta {
	credentials, err := json.Marshal(map[string]any{"bearerToken": target.Plane.Token(), "tlsClientConfig": map[string][]byte{"caData": target.Plane.CA()}})
	w.Must(err)
	return argoSecret(w, name, "cluster, team: "+team, map[string]string{"name": name, "server": server, "config": string(credentials)})
}

func TestSettingsAreFollowed(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	labelled := w.Create("{apiVersion: v1, kind: Service, metadata: {name: web, labels: {example.com/app: shop}}, spec: {clusterIP: None}}")
	main := w.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}, data: {application.resourceTrackingMethod: label, installationID: theirs}}")
	w.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-ssh-known-hosts-cm}, data: {ssh_known_hosts: a host key}}")
	w.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-tls-certs-cm}, data: {git.example.com: a certificate}}")
	repo := argoSecret(w, "repo", "repo-creds", map[string]string{"url": "https://git.example.com/", "password": "hunter2"})
	argoSecret(w, "broken", "repository", map[string]string{"url": "https://git.example.com/x", "githubAppID": "hunter2"})
	c := configFor(w)
	c.ArgoCD.Tracking.Installation = "ours"
	l := start(t, c, nil)
	l.settle(settingsOf(l.id), l.need(model.KindService, w.Namespace))

	view, access := l.View()[l.id], l.Access()
	if !view.Settings.Known || view.Tracking != (model.Tracking{Method: model.TrackLabel, Installation: "ours"}) || len(view.Secrets) != 2 {
		t.Errorf("view = %+v", view)
	}
	if len(access.Credentials) != 1 || !access.Credentials[0].Prefix || access.Credentials[0].Password != "hunter2" ||
		!strings.Contains(string(access.KnownHosts), "a host key") || !strings.Contains(string(access.HostCAs["git.example.com"]), "a certificate") {
		t.Errorf("access = %+v", access)
	}
	if warnings := strings.Join(l.Warnings(), "\n"); !strings.Contains(warnings, "broken: githubAppID") || strings.Contains(warnings, "hunter2") {
		t.Errorf("warnings = %s", warnings)
	}

	l.invariant = func() {
		if o, _ := l.View().Get(labelled.Ref, model.Metadata); o != nil && view.Tracking.LabelKey != "" && o.Marks.Labelled != "shop" {
			t.Error("the view had the new key and objects parsed with the old one")
		}
	}
	w.Patch(main.Ref, "data: {application.instanceLabelKey: example.com/app}")
	w.Delete(repo.Ref, "Background")
	l.until("both changes arrive", func() bool {
		return view.Tracking.LabelKey != "" && l.has(labelled.Ref) && len(l.Access().Credentials) == 0
	})
}

func TestForbiddenSettingsAreAWarning(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	w.Tenant()
	l := start(t, configFor(w), nil)
	l.settle(settingsOf(l.id))
	if warnings := strings.Join(l.Warnings(), "\n"); !l.View()[l.id].Settings.Known || !strings.Contains(warnings, "Secrets cannot be read") {
		t.Errorf("settings = %+v, warnings = %s", l.View()[l.id].Settings, warnings)
	}
}

func TestRouter(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	clusterSecretFor(w, w, "alias", "https://prod.invalid/", "blue")
	clusterSecretFor(w, w, "local", argo.InClusterServer, "blue")
	clusterSecretFor(w, w, "theirs", "https://theirs.invalid", "red")
	for _, name := range []string{"one", "two"} {
		argoSecret(w, name, "cluster", map[string]string{"name": "twice", "server": "https://" + name + ".invalid"})
	}
	c := configFor(w)
	c.Clusters[0].Servers, c.ArgoCD.ClusterSelector = []string{"https://prod.invalid"}, "team=blue"
	l := start(t, c, nil)
	l.settle(settingsOf(l.id))
	for to, refusal := range map[model.Destination]string{
		{Name: "main"}: "", {Name: "alias"}: "", {Name: "local"}: "", {Name: argo.InClusterName}: "",
		{Server: argo.InClusterServer}: "", {Server: "https://prod.invalid"}: "", {Server: w.Plane.URL + "/"}: "",

		{Name: "theirs"}: "clusterSelector", {Server: "https://theirs.invalid"}: "clusterSelector",
		{Name: "twice"}: "ambiguous", {Name: "nowhere"}: "nowhere", {}: "neither",
		{Name: "main", Server: argo.InClusterServer}: "both",
	} {
		route := l.Router().Route(l.id, to)
		if refusal != "" && (route.Ours || route.ID != "" || !strings.Contains(route.Failure, refusal)) {
			t.Errorf("%+v = %+v", to, route)
		}
		if refusal == "" && (!route.Ours || route.ID != l.id || !slices.Equal(route.Aliases.Names, []string{"alias", "in-cluster", "local", "main"})) {
			t.Errorf("%+v = %s %+v %s", to, route.ID, route.Aliases, route.Failure)
		}
	}
	if statuses := l.Statuses(); len(statuses) != 1 {
		t.Errorf("a Secret was dialled needlessly: %+v", statuses)
	}
}

// testClusterSecrets shares the second control plane of another test.
func testClusterSecrets(t *testing.T, w, edge *kubetest.World) {
	object := edge.ConfigMap(edge.Namespace, "a")
	secret := clusterSecretFor(w, edge, "edge", edge.Plane.URL, "blue")
	edge.Create("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", w.Namespace)
	edge.Create(`{apiVersion: v1, kind: Secret, metadata: {name: planted, namespace: %s, labels: {argocd.argoproj.io/secret-type: repository}},
		stringData: {url: "https://git.example.com/x"}}`, w.Namespace)
	edge.Create(`{apiVersion: v1, kind: Secret, metadata: {name: planted-cluster, namespace: %s, labels: {argocd.argoproj.io/secret-type: cluster}},
		stringData: {server: "%s/planted"}}`, w.Namespace, edge.Plane.URL)
	c := configFor(w)
	c.Sources = []config.Source{{Name: "platform"}}
	l := start(t, c, nil)
	l.linger = 50 * time.Millisecond
	remote := model.Need{Cluster: edge.ID(), Kind: model.KindConfigMap}
	l.settle(settingsOf(l.id), settingsOf(edge.ID()), remote)
	seen := func() bool { o, _ := l.View().Get(object.Ref, model.Metadata); return o != nil }
	route := func() model.Route { return l.Router().Route(l.id, model.Destination{Name: "edge"}) }
	if !seen() || route().ID != edge.ID() || l.Pins()["edge"] != edge.ID() {
		t.Fatalf("clusters = %+v", l.Statuses())
	}
	if len(l.View()[edge.ID()].Secrets) != 2 || len(l.Access().Credentials) != 0 || len(l.Statuses()) != 2 {
		t.Errorf("a remote cluster's Secrets were trusted: %+v", l.Statuses())
	}

	before, _ := w.Find(secret.Ref)
	w.Patch(secret.Ref, `stringData: {config: "{"}`)
	l.until("the broken Secret shows", func() bool { return strings.Contains(l.View()[edge.ID()].Failure, "its config") })
	var original struct{ Data json.RawMessage }
	w.Must(json.Unmarshal(before.Body, &original))
	w.Patch(secret.Ref, "data: "+string(original.Data))
	l.until("it works again", seen)

	w.Delete(secret.Ref, "Background")
	l.until("the Secret has gone", func() bool { return !route().Ours })
	if !seen() || l.Client(edge.ID()) == nil {
		t.Error("the connection went with the Secret")
	}
	l.Want([]model.Need{settingsOf(l.id)})
	l.until("the unneeded connection is dropped", func() bool { return strings.Contains(l.View()[edge.ID()].Failure, "unwind forget edge") })
}
