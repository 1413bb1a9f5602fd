package model

import "log/slog"

// Remote is how to reach a cluster that an Argo CD cluster Secret describes.
type Remote struct {
	Server string
	// Namespaces, if set, are the only ones that may be used there.
	Namespaces []string
	// ClusterResources allows cluster-scoped kinds besides those Namespaces.
	ClusterResources bool

	Username, Password, BearerToken string
	CA, ClientCert, ClientKey       []byte
	Insecure                        bool
	ServerName, Proxy               string
	Exec                            *ExecAuth
}

// ExecAuth is a credential plugin.
type ExecAuth struct {
	APIVersion, Command string
	Args                []string
	Env                 map[string]string
	ProvideClusterInfo  bool
	// Config is JSON for the plugin, passed with the cluster's information.
	Config []byte
}

// String keeps the secret parts out of anything that prints a Remote.
func (r Remote) String() string { return "remote cluster" }

// LogValue keeps the secret parts out of logs.
func (r Remote) LogValue() slog.Value { return slog.StringValue(r.String()) }
