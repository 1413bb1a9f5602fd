package model

import (
	"cmp"
	"strings"
	"time"
)

// Meta is an object's metadata as a cluster served it, before it is parsed.
type Meta struct {
	Ref         Ref
	UID         UID
	Version     string
	Created     time.Time
	Deleted     time.Time
	Labels      map[string]string
	Annotations map[string]string
	Finalizers  []string
	Owners      []Owner
	// Manager is the field manager that wrote the object first.
	Manager string
}

// Owner is an owner reference.
type Owner struct {
	GroupKind
	Name       string
	UID        UID
	Controller bool
}

// Object is what rules know of a live object. It is never changed once made.
type Object struct {
	Ref Ref
	UID UID
	// Version is the resourceVersion.
	Version string
	Created time.Time
	// Deleted is the deletionTimestamp.
	Deleted time.Time
	// Seen is when this state reached unwind.
	Seen       time.Time
	Finalizers []string
	Owners     []Owner
	Manager    string
	Marks      Marks
	Policy     Policy
	// Links is nil for most objects.
	Links *Links
	// Detail is set only by a read of depth Full.
	Detail *Detail
}

// Terminating reports whether the object's deletion has begun.
func (o *Object) Terminating() bool { return !o.Deleted.IsZero() }

// RanPreDeleteHooks reports whether this state of an Application shows that its PreDelete hooks have finished.
// When Argo CD merely forgets the hooks, it takes both of their finalizers off at once.
func (o *Object) RanPreDeleteHooks() bool {
	return o.Terminating() && o.Detail != nil && o.Detail.App != nil && o.Detail.App.PreDeleteCleanup && !o.Detail.App.PreDelete
}

// Instance identifies this incarnation.
func (o *Object) Instance() Instance { return Instance{o.Ref, o.UID} }

// Links are the relations that an object's annotations state, or its manifest does.
type Links struct {
	// DependsOn is config.kubernetes.io/depends-on.
	DependsOn []Ref
	// Certificate names the cert-manager Certificate that issued this Secret.
	Certificate string
	// TokenOf names the ServiceAccount whose token this Secret is.
	TokenOf string
	// References and Outside are set for a manifest, as Detail has them for a live object.
	References []Reference
	Outside    *Outside
}

// Marks are the signs by which tools call an object theirs.
type Marks struct {
	// Annotated is the app that Argo CD's tracking annotation names.
	Annotated string `json:"annotated,omitempty"`
	// Copied means that the annotation describes some other object.
	Copied       bool   `json:"copied,omitempty"`
	Installation string `json:"installation,omitempty"`
	// Labelled is the value of Argo CD's instance label.
	Labelled string `json:"labelled,omitempty"`
	// Tools describes the Helm, Flux and kapp marks, as in "Helm release web/shop".
	Tools string `json:"tools,omitempty"`
}

// TrackingMethod is how an Argo CD installation marks its objects.
type TrackingMethod string

// The tracking methods. The zero value acts as TrackAnnotation.
const (
	TrackAnnotation TrackingMethod = "annotation"
	TrackLabel      TrackingMethod = "label"
	TrackBoth       TrackingMethod = "annotation+label"
)

// Tracking is one installation's tracking settings.
type Tracking struct {
	Method       TrackingMethod `json:"method,omitempty"`
	LabelKey     string         `json:"labelKey,omitempty"`
	Installation string         `json:"installation,omitempty"`
}

// App gives the app of this installation that the marks name, or "".
func (t Tracking) App(m Marks) string {
	switch {
	case t.Method == TrackLabel:
		return m.Labelled
	case m.Copied || m.Installation != t.Installation:
		return ""
	}
	return m.Annotated
}

// InstanceName is the name by which tracking marks refer to an Application.
func InstanceName(application Ref, argoNamespace string) string {
	if application.Namespace == "" || application.Namespace == argoNamespace {
		return application.Name
	}
	return application.Namespace + "_" + application.Name
}

// ApplicationRef is the inverse of InstanceName.
func ApplicationRef(argoCluster ClusterID, instance, argoNamespace string) Ref {
	ref := Ref{Cluster: argoCluster, GroupKind: KindApplication, Namespace: argoNamespace, Name: instance}
	if namespace, name, ok := strings.Cut(instance, "_"); ok {
		ref.Namespace, ref.Name = namespace, name
	}
	return ref
}

// Option is the value of Prune= or Delete=. A greater value is safer.
type Option uint8

// The values of an Option. Allow is any value other than false and confirm.
const (
	Unset Option = iota
	Allow
	Confirm
	Forbid
)

// Options are the deletion options of an object or of a whole app.
type Options struct {
	Prune     Option `json:"prune,omitempty"`
	Delete    Option `json:"delete,omitempty"`
	PruneLast bool   `json:"pruneLast,omitempty"`
}

// Under gives the option that governs an object with these options in an app
// with those. The object's value overrides the app's; Delete= counts only when
// the app itself is removed, and then the safer of the two wins.
func (o Options) Under(app Options, appRemoved bool) Option {
	prune := cmp.Or(o.Prune, app.Prune)
	if !appRemoved {
		return prune
	}
	return max(prune, cmp.Or(o.Delete, app.Delete))
}

// Hook tells a hook from an ordinary object.
type Hook uint8

// The kinds of hook. HookNever is an object that Argo CD never applies.
const (
	NoHook Hook = iota
	HookSync
	HookDelete
	HookNever
)

// Policy is what an object's labels and annotations say about deleting it.
type Policy struct {
	Options
	Hook Hook  `json:"hook,omitempty"`
	Wave int32 `json:"wave,omitempty"`
	// Keep, if set, says which mark or role forbids deleting the object, as in
	// "helm.sh/resource-policy: keep" or "part of Argo CD".
	Keep string `json:"keep,omitempty"`
}
