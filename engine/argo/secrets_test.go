package argo

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"unwind/engine/model"
)

func parsedSecret(t *testing.T, kind string, data map[string]string) Secret {
	t.Helper()
	encoded := map[string][]byte{}
	for key, value := range data {
		encoded[key] = []byte(value)
	}
	body, err := json.Marshal(map[string]any{"data": encoded})
	if err != nil {
		t.Fatal(err)
	}
	return ParseSecret(model.Meta{Ref: model.Ref{GroupKind: model.KindSecret, Name: "s"}, Labels: map[string]string{secretTypeLabel: kind}}, body)
}

func TestClusterSecretAuthentication(t *testing.T) {
	for config, want := range map[string]model.Remote{
		`{"bearerToken": "t", "proxyUrl": "http://proxy", "tlsClientConfig": {"caData": "Y2E=", "certData": "Yw==", "keyData": "aw==", "serverName": "n"}}`: {
			BearerToken: "t", Proxy: "http://proxy", CA: []byte("ca"), ClientCert: []byte("c"), ClientKey: []byte("k"), ServerName: "n",
		},
		`{"execProviderConfig": {"command": "login", "args": ["x"], "env": {"A": "b"}, "apiVersion": "v"}}`: {
			Exec: &model.ExecAuth{Command: "login", Args: []string{"x"}, Env: map[string]string{"A": "b"}, APIVersion: "v"},
		},
		`{"awsAuthConfig": {"clusterName": "c", "roleARN": "r"}}`: {Exec: &model.ExecAuth{
			Command: "argocd-k8s-auth", Args: []string{"aws", "--cluster-name", "c", "--role-arn", "r"}, APIVersion: "client.authentication.k8s.io/v1beta1",
		}},
	} {
		want.Server, want.Namespaces = "https://edge", []string{"a", "b"}
		got := parsedSecret(t, "cluster", map[string]string{"server": "https://edge/", "namespaces": "a, b,,a", "config": config})
		if !reflect.DeepEqual(got.Remote, &want) {
			t.Errorf("%s gave %#v (%s)", config, got.Remote, got.Problem)
		}
	}
}

func TestUnsoundSecretsAreNamedButNotQuoted(t *testing.T) {
	for want, secret := range map[string]Secret{
		"no url":    parsedSecret(t, "repo-creds", map[string]string{"password": "hunter2"}),
		"insecure":  parsedSecret(t, "repository", map[string]string{"url": "u", "insecure": "hunter2"}),
		"no server": parsedSecret(t, "cluster", nil),
		"config":    parsedSecret(t, "cluster", map[string]string{"server": "s", "config": "hunter2"}),
	} {
		if secret.Credential != nil || secret.Remote != nil || !strings.Contains(secret.Problem, want) || strings.Contains(secret.Problem, "hunter2") {
			t.Errorf("want a problem with %q, got %+v", want, secret)
		}
	}
}
