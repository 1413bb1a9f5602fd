package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"unwind/test/harness"
)

// pod plays the kubelet for the unwind container of a live Pod: it runs the
// binary with that container's arguments, environment, volumes and identity.
type pod struct {
	t         *testing.T
	w         *harness.World
	spec      core.PodSpec
	container core.Container
	env       []string
}

// awaitPod waits for the one Pod with a label, which shows that admission took it.
func awaitPod(t *testing.T, w *harness.World, label, value string) *pod {
	t.Helper()
	var live core.Pod
	w.Eventually("a Pod with "+label+"="+value+" exists", func() bool {
		for _, o := range w.List(w.Pod("any").In(w.ArgoNS)) {
			if o.GetLabels()[label] == value && o.GetDeletionTimestamp() == nil {
				must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &live))
				return true
			}
		}
		return false
	})
	i := slices.IndexFunc(live.Spec.Containers, func(c core.Container) bool { return c.Name == "unwind" })
	if i < 0 {
		t.Fatalf("Pod %s has no container unwind", live.Name)
	}
	p := &pod{t: t, w: w, spec: live.Spec, container: live.Spec.Containers[i]}
	if p.container.Image != "registry.example.com/unwind:1" {
		t.Errorf("the page's image did not reach the container, which has %s", p.container.Image)
	}
	p.mount()
	return p
}

const tokenPath = "/var/run/secrets/kubernetes.io/serviceaccount"

func (p *pod) mount() {
	account := p.spec.ServiceAccountName
	for _, mount := range p.container.VolumeMounts {
		volume := p.spec.Volumes[slices.IndexFunc(p.spec.Volumes, func(v core.Volume) bool { return v.Name == mount.Name })]
		must(p.t, os.MkdirAll(p.path(mount.MountPath), 0o700))
		switch {
		case volume.ConfigMap != nil:
			data, _ := p.object("ConfigMap", volume.ConfigMap.Name).Object["data"].(map[string]any)
			for name, content := range data {
				write(p.t, filepath.Join(p.path(mount.MountPath), name), content.(string))
			}
		case volume.PersistentVolumeClaim != nil:
			p.object("PersistentVolumeClaim", volume.PersistentVolumeClaim.ClaimName)
		case volume.Secret != nil && mount.MountPath == tokenPath:
			account = p.object("Secret", volume.Secret.SecretName).GetAnnotations()[core.ServiceAccountNameKey]
		}
	}
	p.env = []string{
		"PATH=", "KUBECONFIG=" + actAs(p.t, p.w, account), "UNWIND_CONFIG=" + p.path("/etc/unwind/config.yaml"),
		"UNWIND_ARGOCD_NAMESPACE=" + p.w.ArgoNS, "UNWIND_SAFETY_GRACE=0s", "UNWIND_INTERVAL=1s",
	}
	for _, variable := range p.container.Env {
		if strings.HasPrefix(variable.Value, "/") {
			if !slices.ContainsFunc(p.container.VolumeMounts, func(m core.VolumeMount) bool {
				return !m.ReadOnly && strings.HasPrefix(variable.Value, m.MountPath+"/")
			}) {
				p.t.Errorf("%s=%s is on no writable volume", variable.Name, variable.Value)
			}
			variable.Value = p.path(variable.Value)
		}
		p.env = append(p.env, variable.Name+"="+variable.Value)
	}
}

func (p *pod) path(inContainer string) string { return filepath.Join(p.w.Dir, "pod", inContainer) }

func (p *pod) object(kind, name string) harness.Object {
	live, found := p.w.Find(p.w.Object("v1", kind, name).In(p.w.ArgoNS))
	if !found {
		p.t.Fatalf("the Pod needs %s %s, which was not installed", kind, name)
	}
	return live
}

func (p *pod) spawn(args ...string) *harness.Process {
	p.w.Commit()
	cmd := exec.Command(harness.Binary(p.t), args...)
	cmd.Env, cmd.Dir = p.env, p.w.Dir
	return p.w.Spawn(cmd)
}

// exec is kubectl exec.
func (p *pod) exec(args ...string) harness.Result { return p.spawn(args...).Wait() }

func (p *pod) passes(probe *core.Probe) bool { return p.exec(probe.Exec.Command[1:]...).Code == 0 }

// start starts the container and waits for its probes.
func (p *pod) start() (stop func()) {
	p.t.Helper()
	daemon := p.spawn(p.container.Args...)
	for _, probe := range []*core.Probe{p.container.StartupProbe, p.container.LivenessProbe, p.container.ReadinessProbe} {
		p.w.Eventually("the probes pass", func() bool {
			if daemon.Ended() {
				p.t.Fatalf("the container ended:\n%s", daemon.Output())
			}
			return probe == nil || p.passes(probe)
		})
	}
	return func() {
		p.t.Helper()
		must(p.t, daemon.Cmd.Process.Signal(syscall.SIGTERM))
		daemon.Wait().Exits(harness.Done)
		if p.passes(p.container.LivenessProbe) {
			p.t.Error("the liveness probe passes with no daemon")
		}
	}
}
