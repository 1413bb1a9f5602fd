package install

import (
	"slices"
	"strings"
	"testing"

	"unwind/engine/model"
	"unwind/test/controlplane"
	"unwind/test/harness"
)

type diagnosis struct {
	model.Diagnosis
	t *testing.T
}

func doctor(t *testing.T, w *harness.World, code int) diagnosis {
	t.Helper()
	d := diagnosis{t: t}
	w.Try("doctor", "-o", "json").Exits(code).JSON(&d.Diagnosis)
	for _, f := range d.Findings {
		if f.Severity != model.SeverityOK && f.Fix == "" {
			t.Errorf("no fix for %+v", f)
		}
	}
	return d
}

// finds checks that one finding, of a "check/severity", has all the phrases.
func (d diagnosis) finds(verdict string, phrases ...string) diagnosis {
	d.t.Helper()
	var all strings.Builder
	for _, f := range d.Findings {
		text := f.Message + " | " + f.Fix
		if f.Check+"/"+string(f.Severity) == verdict && !slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(text, p) }) {
			return d
		}
		all.WriteString(f.Check + "/" + string(f.Severity) + ": " + text + "\n")
	}
	d.t.Errorf("no %s finding with %q in:\n%s", verdict, phrases, &all)
	return d
}

func TestDoctorCountsWhatLosingArgoCDWouldWipe(t *testing.T) {
	w := harness.Alone(t)
	crd := harness.Definition(controlplane.CRD{Group: w.ID + ".example.com", Version: "v1", Kind: "Gadget"})
	shop := w.Declare(w.App("shop").Finalized(harness.Cascade),
		harness.Namespace(w.Unique("shop")), w.ConfigMap("settings"), w.Secret("login"), w.ConfigMap("spared").Options("Delete=false"), crd)
	blog := w.AddApp("blog", w.ConfigMap("posts"))
	w.Settle()
	w.Refresh(shop)
	w.Refresh(blog)
	// Nobody declares this one, and unwind cannot reach its cluster.
	far := w.App("far").Finalized(harness.Cascade).Set("spec.destination", "{name: far, namespace: web}").
		Set("status.resources", "[{version: v1, kind: Service, namespace: web, name: front, status: Synced}]")
	w.Apply(far)
	t.Cleanup(func() { w.Unfinalize(shop); w.Unfinalize(far) })

	const stake = "2 Applications with the cascade finalizer, and so up to 4 objects, including 1 Namespace, in 2 clusters"
	doctor(t, w, 0).finds("cascade/warning", stake, "not installed", "deploy/admission").finds("pruning/ok").finds("admission/ok").
		finds("git/ok", "platform").finds("cluster/ok", "prod").finds("rbac/ok").finds("tracking/ok").finds("restore/warning", w.NS+"/login")

	policy := kustomize(t, checkout(t, "deploy/admission"))
	w.Borrow(policy[0])
	doctor(t, w, 0).finds("cascade/warning", "no binding")
	w.Borrow(policy[1])
	doctor(t, w, 0).finds("cascade/warning", "does not name namespace "+w.ArgoNS)
	w.Apply(harness.Parse("%s", strings.Replace(harness.Manifest(policy[0]), "'argocd'", "'"+w.ArgoNS+"'", 1)))
	doctor(t, w, 0).finds("cascade/ok", stake, "refuses both")

	w.Run("detach")
	doctor(t, w, 0).finds("cascade/ok", "no Application has the cascade finalizer")
}

func TestDoctorNamesWhatActsOutsideTheGuards(t *testing.T) {
	w := harness.New(t)
	shop := w.Declare(w.App("shop").Finalized(harness.Cascade), w.ConfigMap("settings"))
	set := w.AppSet("previews")
	w.Repo.Put("apps/previews.yaml", set)
	preview := w.App("preview").Finalized(harness.Cascade)
	w.Fill(preview, w.ConfigMap("draft"))
	w.Sync()
	w.Generate(set, preview)
	w.Refresh(w.Root())
	w.Patch(w.Root(), "spec: {syncPolicy: {automated: {prune: true}}}")
	admit := func(harness.Object) harness.Verdict { return harness.Verdict{} }
	onUpdate, onDelete := w.Webhook("finalize", "UPDATE", shop, admit), w.Webhook("audit", "DELETE", shop, admit)
	w.Config.Mode = "observe"

	d := doctor(t, w, 0).finds("pruning/warning", "Argo CD prunes", "root").finds("pruning/warning", "child Application", "shop").
		finds("pruning/warning", "generated Application", "preview").finds("admission/warning", onUpdate.GetName(), "finalize.example.com", "CREATE")
	if slices.ContainsFunc(d.Findings, func(f model.Finding) bool { return strings.Contains(f.Message, onDelete.GetName()) }) {
		t.Errorf("%s does not match updates, but was named", onDelete)
	}
	if writes := w.Writes(); len(writes) > 0 {
		t.Errorf("doctor wrote: %q", writes)
	}
}

func TestDoctorNoticesLabelTracking(t *testing.T) {
	w := harness.New(t)
	w.SetTracking(harness.Tracking{Method: "label"})
	shop := w.AddApp("shop", w.ConfigMap("settings"))
	w.Sync()
	w.Refresh(shop)
	doctor(t, w, 0).finds("tracking/ok", "label")

	// Argo CD 2.x marks objects like that with no such setting.
	w.SetTracking(harness.Tracking{})
	doctor(t, w, 0).finds("tracking/warning", w.NS+"/settings", "trackingMethod: label")
}

func TestDoctorReportsBrokenAccessAndRiskyConfig(t *testing.T) {
	w := harness.Alone(t)
	w.AddApp("shop", w.ConfigMap("settings"))
	w.Settle()
	w.Borrow(w.Object("apiregistration.k8s.io/v1", "APIService", "v1.dead.example.com").Set("spec",
		"{group: dead.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: %s, name: none}}", w.NS))
	w.Eventually("discovery fails", func() bool { return strings.Contains(w.Try("doctor").Output(), "dead.example.com") })
	w.Repo.Write("shop/manifests.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: [\n")
	w.Config.Safety.DeleteData = true
	w.Config.Sources = append(w.Config.Sources, harness.Source{Name: "lost", URL: w.Dir + "/nowhere"})
	w.Config.Clusters = append(w.Config.Clusters, harness.ClusterEntry{Name: "edge", Kubeconfig: w.Dir + "/missing"})

	doctor(t, w, 1).finds("git/error", "lost").finds("cluster/error", "edge").finds("apps/error", "shop", "manifests.yaml").
		finds("discovery/warning", "dead.example.com").finds("config/warning", "grace").finds("config/warning", "deleteData")

	w.Config.Sources, w.Config.Clusters = nil, w.Config.Clusters[:1]
	doctor(t, w, 0).finds("config/warning", "unwind init").finds("cascade/ok")
}
