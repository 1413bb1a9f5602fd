package argo

import (
	"testing"

	"unwind/engine/model"
)

func projectWith(t *testing.T, spec string) model.Project {
	t.Helper()
	p, err := ParseProject(fromYAML(t, "spec: {"+spec+"}"))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

var prodAliases = model.Aliases{Names: []string{"prod", "in-cluster"}, Servers: []string{"https://kubernetes.default.svc"}}

func TestProjectDestinations(t *testing.T) {
	secret := model.Ref{GroupKind: model.KindSecret, Namespace: "team-a", Name: "s"}
	for destinations, want := range map[string]bool{
		``:                                    false,
		`{server: "*", namespace: "*"}`:       true,
		`{server: "*"}`:                       false,
		`{server: "*", namespace: "[t"}`:      false,
		`{server: "*", namespace: "team-a{"}`: false,
		`{server: "https://*", namespace: "team-{a,b}"}`:                                   true,
		`{server: "https://other", namespace: "*"}`:                                        false,
		`{name: in-cluster, namespace: "team-*"}`:                                          true,
		`{name: prod, namespace: team-b}`:                                                  false,
		`{server: "*", namespace: "!kube-system"}`:                                         true,
		`{server: "*", namespace: "*"}, {server: "*", namespace: "!team-a"}`:               false,
		`{server: "*", namespace: "*"}, {server: "https://other", namespace: "!team-a"}`:   true,
		`{server: "*", namespace: "*"}, {server: "!https://kubernetes.*", namespace: "*"}`: false,
		`{server: "*", namespace: "*"}, {server: "!https://kubernetes.*", namespace: b}`:   true,
		`{name: "*", namespace: "*"}, {name: "!in-cluster", namespace: "*"}`:               false,
	} {
		assertSame(t, destinations, projectWith(t, "destinations: ["+destinations+"]").Permits(secret, prodAliases), want)
	}
}

func TestProjectResourceLists(t *testing.T) {
	ingress := model.Ref{GroupKind: model.KindIngress, Namespace: "web", Name: "shop"}
	namespace := model.Ref{GroupKind: model.KindNamespace, Name: "team-a"}
	const all = `[{group: "*", kind: "*"}]`
	for lists, want := range map[string][2]bool{
		``:                                   {true, false},
		`namespaceResourceWhitelist: []`:     {false, false},
		`clusterResourceWhitelist: ` + all:   {true, true},
		`namespaceResourceBlacklist: ` + all: {false, false},
		`namespaceResourceWhitelist: [{group: "", kind: "*"}]`:                            {false, false},
		`namespaceResourceWhitelist: [{group: "*.k8s.io", kind: Ingress}]`:                {true, false},
		`namespaceResourceBlacklist: [{group: extensions, kind: Ingress}]`:                {false, false},
		`clusterResourceWhitelist: [{group: "", kind: Namespace, name: "team-*"}]`:        {true, true},
		`clusterResourceWhitelist: [{group: "", kind: Namespace, name: other}]`:           {true, false},
		`clusterResourceBlacklist: [{kind: Namespace}], clusterResourceWhitelist: ` + all: {true, false},
	} {
		p := projectWith(t, `destinations: [{server: "*", namespace: "*"}], `+lists)
		assertSame(t, lists, [2]bool{p.Permits(ingress, prodAliases), p.Permits(namespace, prodAliases)}, want)
	}
}

func TestProjectSources(t *testing.T) {
	for repos, want := range map[string]bool{
		``:                                       false,
		`"*"`:                                    true,
		`"https://git.example.com/team/shop"`:    true,
		`"https://git.example.com/team/*"`:       true,
		`"https://git.example.com/*"`:            false,
		`"https://git.example.com/**"`:           true,
		`"git@git.example.com:team/shop.git"`:    false,
		`"!https://git.example.com/other/*"`:     true,
		`"*", "!https://git.example.com/TEAM/*"`: false,
	} {
		assertSame(t, repos, projectWith(t, "sourceRepos: ["+repos+"]").PermitsSource("https://git.example.com/Team/shop.git"), want)
	}
}

func TestProjectSourceNamespaces(t *testing.T) {
	for namespaces, want := range map[string]bool{``: false, `"team-*"`: true, `team`: false, `"/^team-[ab]$/"`: true, `"/(/"`: false} {
		assertSame(t, namespaces, projectWith(t, "sourceNamespaces: ["+namespaces+"]").PermitsAppsIn("team-a"), want)
	}
}
