package controlplane

import (
	"fmt"
	"net/http"
	"strings"
)

// CRD is a namespaced custom kind that accepts any fields.
type CRD struct {
	Group, Version, Kind string
	// Status gives it a status subresource.
	Status bool
}

// The kinds that every control plane has. As upstream, an Application's status
// is an ordinary field and an ApplicationSet's is a subresource.
var (
	Applications    = CRD{Group: "argoproj.io", Version: "v1alpha1", Kind: "Application"}
	ApplicationSets = CRD{Group: "argoproj.io", Version: "v1alpha1", Kind: "ApplicationSet", Status: true}
	AppProjects     = CRD{Group: "argoproj.io", Version: "v1alpha1", Kind: "AppProject"}
	Widgets         = CRD{Group: "example.com", Version: "v1", Kind: "Widget"}
	Certificates    = CRD{Group: "cert-manager.io", Version: "v1", Kind: "Certificate"}
)

// Plural is the kind's resource name.
func (c CRD) Plural() string { return strings.ToLower(c.Kind) + "s" }

// Name is the name of the CustomResourceDefinition.
func (c CRD) Name() string { return c.Plural() + "." + c.Group }

// Manifest is the CustomResourceDefinition, in YAML.
func (c CRD) Manifest() string {
	subresources := "{}"
	if c.Status {
		subresources = "{status: {}}"
	}
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %s
spec:
  group: %s
  names: {kind: %s, plural: %s}
  scope: Namespaced
  versions:
  - name: %s
    served: true
    storage: true
    subresources: %s
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`, c.Name(), c.Group, c.Kind, c.Plural(), c.Version, subresources)
}

// Install creates CRDs and waits until they are served. The garbage collector
// takes up to 30 seconds more to learn of them.
func (p *Plane) Install(crds ...CRD) error {
	for _, crd := range crds {
		if err := p.request(http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd.Manifest()); err != nil {
			return err
		}
	}
	for _, crd := range crds {
		if err := p.await(p.api, "/apis/"+crd.Group+"/"+crd.Version+"/"+crd.Plural()); err != nil {
			return err
		}
	}
	return nil
}
