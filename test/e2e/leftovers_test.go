package e2e

import (
	"testing"

	"unwind/test/harness"
)

// database declares a StatefulSet with a claim template, in a Namespace that
// Argo CD created.
func database(w *world) (app, set, claim object) {
	set = statefulSet(w, "db").Set("spec.volumeClaimTemplates",
		"[{metadata: {name: data}, spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]")
	app, claim = w.Declare(w.App("db").Set("spec.syncPolicy.syncOptions", "[CreateNamespace=true]"), set), w.Claim("data-db-0")
	w.Sync()
	w.Get(claim)
	w.Once(done)
	return app, set, claim
}

func TestLeftoversAreOnlyListedByDefault(t *testing.T) {
	w := newWorld(t)
	app, set, claim := database(w)

	w.RemoveApp("db")
	w.Once(done)
	w.ExpectDeleted(app, set)
	w.Status().ExpectOnly("hold/orphan", claim, harness.Namespace(w.NS))
}

func TestLeftoversGoOnRequest(t *testing.T) {
	w := newWorld(t)
	w.Config.Leftovers = []string{"createdNamespaces", "volumeClaims"}
	app, set, claim := database(w)
	namespace := harness.Namespace(w.NS)

	w.RemoveApp("db")
	item := blocked(w).Expect("hold/data", claim)
	w.ExpectDeleted(app, set)

	w.Run("approve", string(item.ID), claim.Selector())
	w.Once(done)
	w.ExpectDeleted(app, set, claim, namespace)
	w.ExpectOrder(set, claim, namespace)
}

func TestCertificateSecretGoesAfterItsCertificate(t *testing.T) {
	w := newWorld(t)
	w.Config.Leftovers = []string{"certificateSecrets"}
	ingress, brought := w.Ingress("web"), w.Ingress("brought")
	shop := w.AddApp("shop", ingress, brought)
	w.Sync()
	certificate := w.Certificate("web-tls").OwnedBy(w.Get(ingress))
	issued, ownKey := w.Secret("web-tls").Annotated("cert-manager.io/certificate-name", "web-tls").
		Labelled("controller.cert-manager.io/fao", "true"), w.Secret("brought-tls")
	w.Apply(certificate, ownKey)
	issuer := w.Recreate("cert-manager", issued, certificate)
	w.Once(done)

	w.RemoveApp("shop")
	w.Once(done)
	w.ExpectDeleted(shop, ingress, brought, issued)
	w.ExpectUntouched(ownKey)
	if issuer.Count() != 1 {
		t.Errorf("the certificate was issued %d times", issuer.Count())
	}
}
