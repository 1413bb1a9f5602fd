// Package argocd runs a real Argo CD against a test control plane: Redis, the
// repo server, the application controller and, on request, the ApplicationSet
// controller. Call sandbox.Enter before starting the control plane.
package argocd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"unwind/test/controlplane"
	"unwind/test/peers/sandbox"
)

// The variables that name the peers' files.
const (
	// BinaryVariable names the argocd program.
	BinaryVariable = "UNWIND_PEER_ARGOCD"
	// SourceVariable names its source tree, for manifests/crds and hack.
	SourceVariable = "UNWIND_PEER_ARGOCD_SOURCE"
	// RedisVariable names redis-server.
	RedisVariable = "UNWIND_PEER_REDIS"
)

const (
	// Namespace is where Argo CD looks for Applications. Its AppProject "default" allows everything.
	Namespace = "argocd"
	// User is Argo CD's name in the audit log.
	User = "argocd"
	// Server is the destination that means the control plane.
	Server = "https://kubernetes.default.svc"
	// Finalizer makes Argo CD delete an Application's objects, in the foreground.
	Finalizer = "resources-finalizer.argocd.argoproj.io"
)

// Options change Argo CD's defaults.
type Options struct {
	// Poll is the time between looks at Git; 0 is Argo CD's default of minutes.
	Poll time.Duration
	// ApplicationSets also starts the ApplicationSet controller.
	ApplicationSets bool
}

// ArgoCD is a running installation.
type ArgoCD struct {
	dir, binary string
	env         []string
	processes   []*sandbox.Process
}

// Available reports whether the environment names an Argo CD.
func Available() bool { return os.Getenv(BinaryVariable) != "" }

// Start installs Argo CD's CRDs and settings and starts its programs. They end
// with Stop, or with this process.
func Start(ctx context.Context, plane *controlplane.Plane, options Options) (*ArgoCD, error) {
	a := &ArgoCD{}
	err := a.prepare(ctx, plane)
	if err == nil {
		err = a.launch(options)
	}
	if err != nil {
		a.Stop()
		return nil, fmt.Errorf("starting Argo CD: %w", err)
	}
	return a, nil
}

// Stop ends the programs. Their files go with the control plane's.
func (a *ArgoCD) Stop() {
	for _, p := range slices.Backward(a.processes) {
		p.Stop()
	}
}

// Logs gives the end of each program's output.
func (a *ArgoCD) Logs() string {
	var tails []string
	for _, p := range a.processes {
		tails = append(tails, p.LogTail())
	}
	return strings.Join(tails, "\n")
}

func (a *ArgoCD) prepare(ctx context.Context, plane *controlplane.Plane) (err error) {
	if a.binary, err = sandbox.Path(BinaryVariable); err != nil {
		return err
	}
	source, err := sandbox.Path(SourceVariable)
	if err != nil {
		return err
	}
	if a.dir, err = os.MkdirTemp(plane.Dir, "argocd-"); err != nil {
		return err
	}
	kubeconfig := plane.Admin(User).Kubeconfig()
	if err := setNamespace(kubeconfig); err != nil {
		return err
	}
	a.env = []string{
		"PATH=" + os.Getenv("PATH") + string(os.PathListSeparator) + filepath.Join(source, "hack"),
		"KUBECONFIG=" + kubeconfig, "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false",
		"ARGOCD_ASK_PASS_SOCK=" + filepath.Join(a.dir, "askpass.sock"),
	}
	for _, variable := range []string{"ARGOCD_TLS_DATA_PATH", "ARGOCD_SSH_DATA_PATH", "ARGOCD_PLUGINSOCKFILEPATH"} {
		empty, err := os.MkdirTemp(a.dir, "data-")
		if err != nil {
			return err
		}
		a.env = append(a.env, variable+"="+empty)
	}
	if err := sandbox.InstallCRDs(ctx, plane, filepath.Join(source, "manifests", "crds")); err != nil {
		return err
	}
	return installSettings(ctx, plane)
}

// setNamespace tells Argo CD which namespace is its own.
func setNamespace(kubeconfig string) error {
	config, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return err
	}
	config.Contexts[config.CurrentContext].Namespace = Namespace
	return clientcmd.WriteToFile(*config, kubeconfig)
}

func (a *ArgoCD) launch(options Options) error {
	redisServer, err := sandbox.Path(RedisVariable)
	if err != nil {
		return err
	}
	ports, err := sandbox.FreePorts(7)
	if err != nil {
		return err
	}
	redis, repo, repoMetrics, metrics, setMetrics, setProbe, setWebhook := ports[0], ports[1], ports[2], ports[3], ports[4], ports[5], ports[6]

	if err := a.run("redis", redis, redisServer, "--bind", "127.0.0.1", "--port", redis, "--save", ""); err != nil {
		return err
	}
	repoArgs := []string{
		"--address=127.0.0.1", "--port=" + repo, "--metrics-address=127.0.0.1", "--metrics-port=" + repoMetrics,
		"--redis=" + sandbox.Address(redis), "--disable-tls", "--client-ca-path=",
	}
	controllerArgs := []string{
		"--repo-server=" + sandbox.Address(repo), "--repo-server-plaintext", "--redis=" + sandbox.Address(redis), "--metrics-port=" + metrics,
	}
	if options.Poll > 0 {
		repoArgs = append(repoArgs, "--revision-cache-expiration="+options.Poll.String())
		controllerArgs = append(controllerArgs, fmt.Sprintf("--app-resync=%.0f", options.Poll.Seconds()), "--app-resync-jitter=0")
	}
	if err := a.run("argocd-repo-server", repo, a.binary, repoArgs...); err != nil {
		return err
	}
	if err := a.run("argocd-application-controller", metrics, a.binary, controllerArgs...); err != nil {
		return err
	}
	if !options.ApplicationSets {
		return nil
	}
	return a.run("argocd-applicationset-controller", setProbe, a.binary,
		"--argocd-repo-server="+sandbox.Address(repo), "--repo-server-plaintext", "--metrics-addr="+sandbox.Address(setMetrics),
		"--probe-addr="+sandbox.Address(setProbe), "--webhook-addr="+sandbox.Address(setWebhook))
}

// run starts one program and waits until it listens on port.
func (a *ArgoCD) run(name, port, program string, args ...string) error {
	env := append(slices.Clone(a.env), "ARGOCD_BINARY_NAME="+name)
	p, err := sandbox.Start(filepath.Join(a.dir, name+".log"), env, program, args...)
	if err != nil {
		return err
	}
	a.processes = append(a.processes, p)
	return p.AwaitPort(port)
}
