package sim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"unwind/engine/model"
)

// ClusterID is the model's one cluster.
const ClusterID model.ClusterID = "cluster"

// The model's one repository and Argo CD.
const (
	Repo          = "https://git.example.com/platform.git"
	ArgoNamespace = "argocd"
	// Cascade is Argo CD's resources finalizer.
	Cascade = "resources-finalizer.argocd.argoproj.io"

	syncOptions = "argocd.argoproj.io/sync-options"
	helmPolicy  = "helm.sh/resource-policy"
)

// KindWidget is the custom kind that WidgetCRD defines.
var KindWidget = model.GroupKind{Group: "example.com", Kind: "Widget"}

var clusterScoped = []model.GroupKind{
	model.KindNamespace, model.KindCRD, model.KindPV, model.KindClusterRole, model.KindClusterRoleBinding,
	model.KindValidatingWebhook, model.KindMutatingWebhook, model.KindAPIService, kindPriorityClass,
}

// Manifest is an object as a person writes it. Its methods give changed copies.
type Manifest struct {
	model.GroupKind
	Namespace, Name string
	Annotations     [][2]string
	Finalizers      []string
	// Body is the JSON members that follow metadata, for kinds with no field here.
	Body string
	// Uses are the ConfigMaps that a workload names.
	Uses []string
	// App is an Application's spec, or an ApplicationSet's template.
	App *AppSpec
	// OnlyOn, if set, is the only Kubernetes version for which it is rendered.
	OnlyOn string
	// reference is one more object that it refers to.
	reference reference
	// windows are an AppProject's sync windows, which its Body has too.
	windows []Window
}

// AppSpec is what matters of an Application. For a set, Path is a prefix: it
// generates an Application for each directory whose name starts so.
type AppSpec struct {
	Path, Namespace, Project string
	// Revision pins it to a commit.
	Revision       string
	SyncOptions    []string
	Manual, Plugin bool
	// These are a set's. policy is its applicationsSync.
	generator            generator
	elements             []string
	policy               string
	AllowEmpty, Preserve bool
}

// Of gives a bare object.
func Of(kind model.GroupKind, name string) Manifest { return Manifest{GroupKind: kind, Name: name} }

// ConfigMap gives a ConfigMap.
func ConfigMap(name string) Manifest { return Of(model.KindConfigMap, name) }

// Deployment gives a Deployment that uses these ConfigMaps. Its ServiceAccount
// and its Pods' label "app" have its name.
func Deployment(name string, uses ...string) Manifest {
	return Manifest{GroupKind: model.KindDeployment, Name: name, Uses: uses}
}

// WidgetCRD gives the CRD of KindWidget.
func WidgetCRD() Manifest {
	return Of(model.KindCRD, "widgets.example.com").With(`"spec":{"group":"example.com","scope":"Namespaced","names":{"kind":"Widget"}}`)
}

// App gives an Application that deploys the directory of its name to namespace web.
func App(name string) Manifest {
	return Manifest{GroupKind: model.KindApplication, Namespace: ArgoNamespace, Name: name, App: &AppSpec{Path: name, Namespace: "web"}}
}

// Set gives an ApplicationSet over the directories that start with its name and a dash.
func Set(name string) Manifest {
	set := App(name).Spec(func(s *AppSpec) { s.Path += "-" })
	set.GroupKind = model.KindApplicationSet
	return set
}

// CreateOnlySet is a Set that unwind can evaluate and is to prune, and whose controller deletes no Application.
func CreateOnlySet(name string) Manifest {
	return Set(name).Annotated(pruneMark, "true").Spec(func(s *AppSpec) { s.generator, s.policy = directoryGenerator, "create-only" })
}

// In sets the namespace.
func (m Manifest) In(namespace string) Manifest { m.Namespace = namespace; return m }

// With sets Body.
func (m Manifest) With(body string) Manifest { m.Body = body; return m }

// Finalized sets the finalizers.
func (m Manifest) Finalized(finalizers ...string) Manifest { m.Finalizers = finalizers; return m }

// Annotated sets an annotation, or with an empty value removes it.
func (m Manifest) Annotated(key, value string) Manifest {
	m.Annotations = slices.DeleteFunc(slices.Clone(m.Annotations), func(a [2]string) bool { return a[0] == key })
	if value != "" {
		m.Annotations = append(m.Annotations, [2]string{key, value})
	}
	return m
}

// Options sets the sync-options annotation.
func (m Manifest) Options(options string) Manifest { return m.Annotated(syncOptions, options) }

// Wave sets the sync wave.
func (m Manifest) Wave(wave int) Manifest {
	return m.Annotated("argocd.argoproj.io/sync-wave", strconv.Itoa(wave))
}

// Spec edits an Application's spec.
func (m Manifest) Spec(edit func(*AppSpec)) Manifest {
	spec := *m.App
	edit(&spec)
	m.App = &spec
	return m
}

// SyncOptions sets an Application's own syncOptions.
func (m Manifest) SyncOptions(options ...string) Manifest {
	return m.Spec(func(s *AppSpec) { s.SyncOptions = options })
}

// To sets an Application's destination namespace.
func (m Manifest) To(namespace string) Manifest {
	return m.Spec(func(s *AppSpec) { s.Namespace = namespace })
}

// Ref is the object's identity if it names no namespace or is deployed to web.
func (m Manifest) Ref() model.Ref { return m.refIn("web") }

func (m Manifest) refIn(destination string) model.Ref {
	ref := model.Ref{Cluster: ClusterID, GroupKind: m.GroupKind, Name: m.Name}
	if !slices.Contains(clusterScoped, m.GroupKind) {
		ref.Namespace = cmp.Or(m.Namespace, destination)
	}
	return ref
}

func (m Manifest) annotation(key string) string {
	for _, a := range m.Annotations {
		if a[0] == key {
			return a[1]
		}
	}
	return ""
}

// json gives the manifest, and after it any more members, each with a comma before it.
func (m Manifest) json(more ...string) string {
	var b strings.Builder
	b.Grow(512)
	version := "v1"
	if m.Group != "" {
		version = m.Group + "/v1"
	}
	b.WriteString(`{"apiVersion":"` + version + `","kind":"` + m.Kind + `","metadata":{"name":"` + m.Name + `","namespace":"` + m.Namespace)
	b.WriteString(`","finalizers":` + jsonList(m.Finalizers, `"`, `"`) + `,"annotations":{`)
	for i, a := range m.Annotations {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteString(`"` + a[0] + `":"` + a[1] + `"`)
	}
	b.WriteString("}}")
	if body := m.body(); body != "" {
		b.WriteString("," + body)
	}
	return b.String() + strings.Join(more, "") + "}"
}

func (m Manifest) body() string {
	switch {
	case m.Body != "":
		return m.Body
	case m.GroupKind == model.KindApplication:
		return m.App.json()
	case m.GroupKind == model.KindApplicationSet:
		return m.App.setJSON()
	case m.IsWorkload():
		pod := `"spec":{"serviceAccountName":"` + m.Name + `","volumes":` + jsonList(m.Uses, `{"configMap":{"name":"`, `"}}`) + m.reference.podSpecJSON() + "}"
		if m.GroupKind == model.KindPod {
			return pod
		}
		return `"spec":{"template":{"metadata":{"labels":{"app":"` + m.Name + `"}},` + pod + "}}"
	}
	return m.reference.specJSON(m.GroupKind)
}

func (s *AppSpec) destinationJSON() string {
	return `"destination":{"name":"prod","namespace":"` + s.Namespace + `"}`
}

func (s *AppSpec) sourceJSON() string {
	source := `"source":{"repoURL":"` + Repo + `","path":"` + s.Path + `"`
	if s.Revision != "" {
		source += `,"targetRevision":"` + s.Revision + `"`
	}
	if s.Plugin {
		source += `,"plugin":{}`
	}
	return source + "}"
}

func (s *AppSpec) json() string {
	return `"spec":{"project":"` + s.project() + `",` + s.destinationJSON() + "," + s.sourceJSON() +
		`,"syncPolicy":{"syncOptions":` + jsonList(s.SyncOptions, `"`, `"`) +
		`,"automated":{"enabled":` + strconv.FormatBool(!s.Manual) + `,"allowEmpty":` + strconv.FormatBool(s.AllowEmpty) + "}}}"
}

func jsonList(items []string, before, after string) string {
	if len(items) == 0 {
		return "[]"
	}
	return "[" + before + strings.Join(items, after+","+before) + after + "]"
}
