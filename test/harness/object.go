package harness

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Object is a manifest or a live object. The methods below return changed copies.
type Object struct{ *unstructured.Unstructured }

// Parse formats YAML and reads one object from it. It panics on bad YAML.
func Parse(format string, args ...any) Object {
	var fields map[string]any
	decode(fmt.Sprintf(format, args...), &fields)
	return Object{&unstructured.Unstructured{Object: fields}}
}

func decode(text string, into any) {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		panic(fmt.Sprintf("%v in:\n%s", err, text))
	}
}

// Manifest joins objects into the text of a YAML file.
func Manifest(objects ...Object) string {
	var text strings.Builder
	for _, o := range objects {
		doc, err := yaml.Marshal(o.Object)
		if err != nil {
			panic(err)
		}
		text.WriteString("---\n")
		text.Write(doc)
	}
	return text.String()
}

func (o Object) String() string {
	return o.GetKind() + " " + strings.TrimPrefix(o.GetNamespace()+"/", "/") + o.GetName()
}

// Selector is KIND/NAME, as commands take it.
func (o Object) Selector() string { return o.GetKind() + "/" + o.GetName() }

// Field gives the string at a dotted path, or "".
func (o Object) Field(path string) string {
	value, _, _ := unstructured.NestedString(o.Object, strings.Split(path, ".")...)
	return value
}

func (o Object) with(change func(Object)) Object {
	changed := Object{o.DeepCopy()}
	change(changed)
	return changed
}

// Set sets the field at a dotted path to a value given as YAML; "null" drops it.
func (o Object) Set(path, format string, args ...any) Object {
	var value any
	decode(fmt.Sprintf(format, args...), &value)
	return o.with(func(o Object) {
		if value == nil {
			unstructured.RemoveNestedField(o.Object, strings.Split(path, ".")...)
		} else if err := unstructured.SetNestedField(o.Object, value, strings.Split(path, ".")...); err != nil {
			panic(err)
		}
	})
}

// In sets the namespace.
func (o Object) In(namespace string) Object {
	return o.with(func(o Object) { o.SetNamespace(namespace) })
}

// Named sets the name.
func (o Object) Named(name string) Object { return o.with(func(o Object) { o.SetName(name) }) }

// Annotated adds an annotation.
func (o Object) Annotated(key, value string) Object { return o.withEntry("annotations", key, value) }

// Labelled adds a label.
func (o Object) Labelled(key, value string) Object { return o.withEntry("labels", key, value) }

func (o Object) withEntry(field, key, value string) Object {
	return o.with(func(o Object) {
		if err := unstructured.SetNestedField(o.Object, value, "metadata", field, key); err != nil {
			panic(err)
		}
	})
}

// Finalized adds a finalizer.
func (o Object) Finalized(finalizer string) Object {
	return o.with(func(o Object) { o.SetFinalizers(append(o.GetFinalizers(), finalizer)) })
}

// Wave sets the sync wave.
func (o Object) Wave(wave int) Object {
	return o.Annotated("argocd.argoproj.io/sync-wave", fmt.Sprint(wave))
}

// Options sets the sync-options annotation, such as "Prune=false".
func (o Object) Options(options string) Object {
	return o.Annotated("argocd.argoproj.io/sync-options", options)
}

// OwnedBy makes a live object the controlling owner.
func (o Object) OwnedBy(live Object) Object {
	return o.with(func(o Object) {
		o.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(live, live.GroupVersionKind())})
	})
}

// Using makes a Deployment's Pods read a ConfigMap or a Secret.
func (o Object) Using(used Object) Object {
	field := map[string]string{"ConfigMap": "configMapRef", "Secret": "secretRef"}[used.GetKind()]
	return o.Set("spec.template.spec.containers", "[{name: main, image: %s, envFrom: [{%s: {name: %s}}]}]", image, field, used.GetName())
}

func (o Object) resource() schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	return resource
}

func (o Object) clusterScoped() bool {
	return slices.Contains([]string{
		"APIService", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "MutatingWebhookConfiguration",
		"Namespace", "PersistentVolume", "PriorityClass", "StorageClass", "ValidatingAdmissionPolicy",
		"ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
	}, o.GetKind())
}

// path identifies the object within a cluster, as the audit log does.
func (o Object) path() string {
	namespace := o.GetNamespace()
	if o.clusterScoped() {
		namespace = ""
	}
	return objectPath(o.resource().Group, o.resource().Resource, namespace, o.GetName())
}

func objectPath(group, resource, namespace, name string) string {
	if namespace != "" && resource != "namespaces" {
		name = namespace + "/" + name
	}
	return strings.TrimSuffix(resource+"."+group, ".") + " " + name
}
