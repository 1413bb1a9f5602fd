package sandbox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"unwind/test/controlplane"
)

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// InstallCRDs installs the CRD in each YAML file of dir, over the control
// plane's small stand-ins, and waits until they are served.
func InstallCRDs(ctx context.Context, plane *controlplane.Plane, dir string) error {
	client, err := dynamic.NewForConfig(plane.Admin("peer-installer").Config())
	if err != nil {
		return err
	}
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if err != nil {
		return err
	}
	installed := 0
	for _, file := range files {
		crd, err := readCRD(file)
		if err == nil && crd != nil {
			err = install(ctx, client.Resource(crdResource), crd)
			installed++
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	if installed == 0 {
		return fmt.Errorf("%s holds no CRD", dir)
	}
	return nil
}

// readCRD drops labels, annotations and conversion webhooks, which in a source
// tree may be Helm templates. It gives nil for any other kind.
func readCRD(file string) (*unstructured.Unstructured, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	crd := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(text, &crd.Object); err != nil || crd.GetKind() != "CustomResourceDefinition" {
		return nil, err
	}
	crd.SetLabels(nil)
	crd.SetAnnotations(nil)
	unstructured.RemoveNestedField(crd.Object, "spec", "conversion")
	unstructured.RemoveNestedField(crd.Object, "status")
	return crd, nil
}

func install(ctx context.Context, crds dynamic.ResourceInterface, crd *unstructured.Unstructured) error {
	if _, err := crds.Apply(ctx, crd.GetName(), crd, metav1.ApplyOptions{FieldManager: "peer-installer", Force: true}); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		live, err := crds.Get(ctx, crd.GetName(), metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
		for _, c := range conditions {
			if c, ok := c.(map[string]any); ok && c["type"] == "Established" {
				return c["status"] == "True", nil
			}
		}
		return false, nil
	})
}
