package install

import (
	"path/filepath"
	"strings"
	"testing"

	"unwind/test/harness"
)

// argoCD stands in for Argo CD's install.yaml.
const argoCD = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: argocd-application-controller}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: argocd-application-controller}
spec:
  serviceName: controller
  selector: {matchLabels: {app: controller}}
  template:
    metadata: {labels: {app: controller}}
    spec:
      serviceAccountName: argocd-application-controller
      containers:
        - name: argocd-application-controller
          image: example.invalid/controller
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
`

func restrictPods(w *harness.World) {
	w.Apply(harness.Namespace(w.ArgoNS).Labelled("pod-security.kubernetes.io/enforce", "restricted"))
}

// shop declares an app to remove, with the cascade finalizer, and one to keep.
func shop(w *harness.World) (removed []harness.Object, kept harness.Object) {
	namespace := harness.Namespace(w.Unique("shop"))
	removed = []harness.Object{namespace, w.Deployment("web").In(namespace.GetName()), w.Secret("login"), w.Widget("gear"), w.Ingress("web")}
	app := w.Declare(w.App("shop").Finalized(harness.Cascade), removed...)
	kept = w.ConfigMap("posts")
	w.AddApp("blog", kept)
	w.Sync()
	return append(removed, app), kept
}

func TestSidecarObservesAndThenEnforces(t *testing.T) {
	w := harness.New(t)
	restrictPods(w)
	install := func(edits ...string) *pod {
		dir := followPage(t, w, edits...)
		write(t, filepath.Join(dir, "install.yaml"), argoCD)
		w.Apply(kustomize(t, dir)...)
		// With no node the old Pod never becomes ready, so the StatefulSet would not replace it.
		set := w.Object("apps/v1", "StatefulSet", "argocd-application-controller").In(w.ArgoNS)
		w.Eventually("the Pod has the new template", func() bool {
			set, live := w.Get(set), w.Get(w.Pod(set.GetName()+"-0").In(w.ArgoNS))
			if set.Object["status"].(map[string]any)["observedGeneration"] != set.GetGeneration() {
				return false
			}
			current := live.GetLabels()["controller-revision-hash"] == set.Field("status.updateRevision")
			if !current {
				w.Delete(live)
			}
			return current
		})
		return awaitPod(t, w, "app", "controller")
	}
	removed, kept := shop(w)

	sidecar := install()
	if first := sidecar.spec.Containers[0].Name; first != "argocd-application-controller" {
		t.Errorf("the first container is %s", first)
	}
	stop := sidecar.start()
	sidecar.exec("sync").Exits(harness.Done)
	sidecar.exec("doctor").Exits(harness.Done).Says("permissions for mode observe")
	w.RemoveApp("shop")
	sidecar.exec("plan").Says("gear", "login")
	sidecar.exec("orphans").Exits(harness.Done)
	sidecar.exec("why", "widget/gear", "-n", w.NS).Exits(harness.Done)
	stop()
	if writes := w.Writes(); len(writes) > 0 {
		t.Fatalf("observing wrote: %q", writes)
	}

	sidecar = install(enforcing...)
	stop = sidecar.start()
	w.AwaitGone(removed...)
	sidecar.exec("doctor").Exits(harness.Done).Says("permissions for mode enforce")
	stop()
	w.ExpectDeleted(removed...)
	w.ExpectUntouched(kept)
	expectNothingForbidden(t, w)
}

func TestDeploymentsForTwoGroupsShareNothing(t *testing.T) {
	w := harness.New(t)
	restrictPods(w)
	installed := map[string]bool{}
	for _, group := range []string{"us", "eu"} {
		dir := followPage(t, w, append([]string{"-eu", "-" + group, ": eu", ": " + group, "=eu", "=" + group}, enforcing...)...)
		objects := kustomize(t, filepath.Join(dir, "eu"))
		for _, o := range objects {
			if installed[o.String()] {
				t.Errorf("both groups have %s", o)
			}
			if o.GetLabels()["app.kubernetes.io/part-of"] != "unwind" {
				t.Errorf("%s lacks the label that protects it", o)
			}
			installed[o.String()] = true
		}
		w.Apply(objects...)
	}
	removed, kept := shop(w)

	eu := awaitPod(t, w, "unwind.dev/group", "eu")
	if !strings.HasSuffix(w.User.Name, ":unwind-eu") {
		t.Fatalf("the Pod runs as %s", w.User.Name)
	}
	stop := eu.start()
	eu.exec("sync").Exits(harness.Done)
	w.RemoveApp("shop")
	w.Commit()
	w.AwaitGone(removed...)
	stop()
	w.ExpectDeleted(removed...)
	w.ExpectUntouched(kept)
	expectNothingForbidden(t, w)
}

func TestEachRoleGrantsItsOwnPartOnly(t *testing.T) {
	w := harness.New(t)
	settings := w.ConfigMap("settings")
	role := w.Object("rbac.authorization.k8s.io/v1", "Role", "debug").Set("rules", `[{apiGroups: [""], resources: [pods], verbs: [update]}]`)
	app := w.AddApp("shop", settings, role)
	w.AddApp("blog", w.ConfigMap("posts"))

	account(t, w, "observe")
	w.Settle()
	w.RemoveApp("shop")
	w.Try("doctor").Exits(harness.Failed).Says("lacks delete", "ConfigMap", "deploy/rbac/enforce")
	w.Try("run", "--once")
	w.ExpectUntouched(app, settings, role)

	account(t, w, "observe", "enforce")
	w.Once(harness.Done)
	w.ExpectDeleted(app, settings, role)
	removal := string(w.History().Items[0].ID)
	w.Try("restore", removal).Exits(harness.Failed)
	w.ExpectGone(settings)

	account(t, w, "observe", "enforce", "write")
	w.Run("restore", removal)
	w.Get(settings)
	w.Get(role)
}

func TestWriteRoleCoversApplying(t *testing.T) {
	w := harness.New(t)
	settings := w.ConfigMap("settings")
	w.AddApp("shop", settings)
	w.Config.Sources[0].Apply = true

	account(t, w, "observe", "enforce")
	w.Try("doctor").Exits(harness.Failed).Says("deploy/rbac/write")
	account(t, w, "observe", "enforce", "write")
	w.Once(harness.Done)
	w.Get(settings)
	expectNothingForbidden(t, w)
}
