package install

import (
	"context"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"unwind/test/controlplane"
	"unwind/test/harness"
)

const allowDeletion = `metadata: {annotations: {unwind.dev/allow-deletion: "true"}}`

func awaitRefusal(t *testing.T, w *harness.World, o harness.Object) {
	t.Helper()
	var err error
	w.Eventually("deleting "+o.String()+" is refused", func() bool {
		err = w.DryRun("DELETE", o)
		return err != nil
	})
	harness.ExpectText(t, err.Error(), "kubectl annotate", o.GetName(), "unwind.dev/allow-deletion=true")
}

func TestPolicyProtectsArgoCDUntilTheDeletionIsMeant(t *testing.T) {
	w := harness.Alone(t)
	namespace := harness.Namespace("argocd")
	w.Apply(namespace)
	w.Borrow(kustomize(t, checkout(t, "deploy/admission"))...)

	applications := harness.Definition(controlplane.Applications)
	protected := []harness.Object{namespace, applications, harness.Definition(controlplane.ApplicationSets)}
	for _, o := range protected {
		awaitRefusal(t, w, o)
	}
	err := w.Resource(applications).DeleteCollection(context.Background(), metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}},
		metav1.ListOptions{FieldSelector: "metadata.name=" + applications.GetName()})
	if err == nil || !strings.Contains(err.Error(), "unwind-protect-argocd") {
		t.Errorf("deleting the CRD as a collection gave %v", err)
	}
	must(t, w.DryRun("DELETE", harness.Namespace(w.NS)))
	must(t, w.DryRun("DELETE", harness.Definition(controlplane.Widgets)))

	for _, o := range protected {
		w.Patch(o, allowDeletion)
		must(t, w.DryRun("DELETE", o))
		w.Patch(o, "metadata: {annotations: null}")
	}
	w.Patch(namespace, allowDeletion)
	w.Delete(namespace)
	w.AwaitGone(namespace)
}

func TestOptionalPolicyStopsOnlyAPersonsCascade(t *testing.T) {
	w := harness.Alone(t)
	cascading, plain := w.App("cascading").Finalized(harness.Cascade+"/background"), w.App("plain")
	w.Apply(cascading, plain)
	t.Cleanup(func() { w.Unfinalize(cascading) })
	w.Borrow(kustomize(t, checkout(t, "deploy/admission/applications"))...)

	awaitRefusal(t, w, cascading)
	must(t, w.DryRun("DELETE", plain))
	for user, admitted := range map[string]bool{
		"system:admin": false,
		"system:serviceaccount:argocd:argocd-server":                 false,
		"system:serviceaccount:argocd:argocd-application-controller": true,
		"system:serviceaccount:argocd:unwind":                        true,
	} {
		as := &harness.Cluster{Client: dynamic.NewForConfigOrDie(w.Plane.Admin(user).Config())}
		err := as.Resource(cascading).Delete(context.Background(), cascading.GetName(), metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		if (err == nil) != admitted {
			t.Errorf("%s: got %v, want admitted to be %t", user, err, admitted)
		}
	}
	w.Patch(cascading, allowDeletion)
	must(t, w.DryRun("DELETE", cascading))
}
