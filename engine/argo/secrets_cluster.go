package argo

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"unwind/engine/model"
)

type clusterConfig struct {
	Username, Password, BearerToken, ProxyURL string

	TLSClientConfig struct {
		Insecure                  bool
		ServerName                string
		CAData, CertData, KeyData []byte
	}
	ExecProviderConfig *struct {
		APIVersion, Command string
		Args                []string
		Env                 map[string]string
		ProvideClusterInfo  bool
		Config              json.RawMessage
	}
	AWSAuthConfig *struct{ ClusterName, RoleARN, Profile string }
}

func parseRemote(server string, data map[string][]byte) (*model.Remote, error) {
	if server == "" {
		return nil, errors.New("it has no server")
	}
	var config clusterConfig
	if text := data["config"]; len(text) > 0 && json.Unmarshal(text, &config) != nil {
		// The parser's own words can quote a credential.
		return nil, errors.New("its config is not the JSON that Argo CD expects, with certificates in base64")
	}
	tls := config.TLSClientConfig
	remote := &model.Remote{
		Server: server, ClusterResources: string(data["clusterResources"]) == "true",
		Username: config.Username, Password: config.Password, BearerToken: config.BearerToken,
		CA: tls.CAData, ClientCert: tls.CertData, ClientKey: tls.KeyData, Insecure: tls.Insecure, ServerName: tls.ServerName,
		Proxy: config.ProxyURL, Exec: config.plugin(),
	}
	for namespace := range strings.SplitSeq(string(data["namespaces"]), ",") {
		if namespace = strings.TrimSpace(namespace); namespace != "" && !slices.Contains(remote.Namespaces, namespace) {
			remote.Namespaces = append(remote.Namespaces, namespace)
		}
	}
	return remote, nil
}

func (c *clusterConfig) plugin() *model.ExecAuth {
	if aws := c.AWSAuthConfig; aws != nil {
		args := []string{"aws", "--cluster-name", aws.ClusterName}
		if aws.RoleARN != "" {
			args = append(args, "--role-arn", aws.RoleARN)
		}
		if aws.Profile != "" {
			args = append(args, "--profile", aws.Profile)
		}
		return &model.ExecAuth{APIVersion: "client.authentication.k8s.io/v1beta1", Command: "argocd-k8s-auth", Args: args}
	}
	if exec := c.ExecProviderConfig; exec != nil {
		return &model.ExecAuth{
			APIVersion: exec.APIVersion, Command: exec.Command, Args: exec.Args, Env: exec.Env,
			ProvideClusterInfo: exec.ProvideClusterInfo, Config: exec.Config,
		}
	}
	return nil
}
