package model

import (
	"slices"
	"time"
)

// AppID identifies an app: a configured source, an Application or an
// ApplicationSet.
type AppID string

// RootID is the id of a configured source.
func RootID(source string) AppID { return AppID("source/" + source) }

// ChildID is the id of the app that an Application or ApplicationSet starts.
func ChildID(ref Ref) AppID {
	return AppID(ref.Kind + "/" + string(ref.Cluster) + "/" + ref.Namespace + "/" + ref.Name)
}

// PreDeleteHooks says whether Argo CD would still run an app's PreDelete hooks.
type PreDeleteHooks struct {
	// Declared means that the last render had a delete hook.
	Declared bool `json:"declared,omitempty"`
	// Armed means that the Application has been seen with the finalizer that runs them; Lost, that it is off again.
	Armed bool `json:"armed,omitempty"`
	Lost  bool `json:"lost,omitempty"`
	// Ran means that the hooks were seen to finish while the Application was being deleted.
	Ran bool `json:"ran,omitempty"`
}

// AppRecord is what is remembered of an app, as of its last good read.
type AppRecord struct {
	ID AppID `json:"id"`
	// Name is the source's name, or the name in the app's tracking marks.
	Name string `json:"name"`
	// Source is the configured source that it descends from.
	Source string `json:"source,omitempty"`
	Parent AppID  `json:"parent,omitempty"`
	// Object is its Application or ApplicationSet; a root has none.
	Object Ref `json:"object,omitzero"`
	// Home is the cluster of the Argo CD that runs it; Cluster is where it deploys.
	Home    ClusterID `json:"home,omitempty"`
	Cluster ClusterID `json:"cluster,omitempty"`
	Spec    AppSpec   `json:"spec"`
	// SpecDigest covers the sources and the destination.
	SpecDigest string   `json:"specDigest,omitempty"`
	Set        *SetSpec `json:"set,omitempty"`
	SetRecord
	// Generated marks an app that a set or a plugin makes, rather than a manifest in Git.
	Generated bool `json:"generated,omitempty"`
	// Basis is a digest of what in Git gave the app this spec. A spec that
	// changes while its basis does not is not Git's doing.
	Basis string `json:"basis,omitempty"`

	Revisions []Revision `json:"revisions,omitempty"`
	// Inputs and Env are those of its RenderResult. Inputs is empty for an app
	// whose objects are known only from the cluster.
	Inputs string `json:"inputs,omitempty"`
	Env    string `json:"env,omitempty"`
	// Unread is a digest of the spec and the files of an app that deploys to Argo CD's
	// namespace, as of the last read, if that failed.
	Unread string `json:"unread,omitempty"`
	// Files are the files that declared objects.
	Files []string `json:"files,omitempty"`
	// Namespaces are those that it declared objects in.
	Namespaces []string `json:"namespaces,omitempty"`
	// Claims are what it declared while the live Application of its name was not
	// known to be its own. It owns none of them, but keeps them if it cannot be read.
	Claims []Ref `json:"claims,omitempty"`

	// LiveOptions and Created are as last seen on the live Application.
	LiveOptions AppOptions `json:"liveOptions,omitzero"`
	Created     time.Time  `json:"created,omitzero"`
	// Reconciled means that the Application has been seen with a status, so an Argo CD runs it.
	Reconciled bool           `json:"reconciled,omitempty"`
	PreDelete  PreDeleteHooks `json:"preDelete,omitzero"`
	// Syncing and SkipReconcile are what the Application had when it was last seen. Either puts off Argo CD's cascade.
	Syncing       bool `json:"syncing,omitempty"`
	SkipReconcile bool `json:"skipReconcile,omitempty"`

	Fate Fate `json:"fate,omitempty"`
	// Elsewhere means that its last destination was not one of this instance's clusters.
	Elsewhere bool `json:"elsewhere,omitempty"`
	// Doubts are pending holds. They arose while the app could not be read, and apply at its next read.
	Doubts []RemovalHold `json:"doubts,omitempty"`
}

// IsRoot reports whether the app is a configured source.
func (a *AppRecord) IsRoot() bool { return a.ID == RootID(a.Name) }

// Fate is what has become of an app.
type Fate string

const (
	// Living apps are declared and were read.
	Living Fate = ""
	// Frozen apps are declared, or were by a frozen app, and could not be read.
	Frozen Fate = "frozen"
	// Lapsed apps are no longer declared, with no proof that this was meant.
	Lapsed Fate = "lapsed"
	// Removed apps have left Git.
	Removed Fate = "removed"
)

// AppState is how reading an app went.
type AppState string

// The states of an app in a Tree.
const (
	// Rendered apps declare exactly their Objects.
	Rendered AppState = "rendered"
	// Observed apps (sets, plugins, Jsonnet) have the Objects that the cluster
	// shows for them, and losing one proves nothing.
	Observed AppState = "observed"
	// Unreadable apps failed to fetch or render.
	Unreadable AppState = "unreadable"
	// Offline apps are bound to a cluster of ours that has not answered.
	Offline AppState = "offline"
	// Elsewhere apps are bound to a cluster that this instance does not serve.
	Elsewhere AppState = "elsewhere"
)

// The states that a report shows for an app whose render has not ended.
const (
	Rendering AppState = "rendering"
	Queued    AppState = "queued"
)

// Read reports whether the app's Objects are meaningful.
func (s AppState) Read() bool { return s == Rendered || s == Observed }

// App is an app as one poll of Git found it. It is never changed once made.
type App struct {
	AppRecord
	State AppState
	// Problem says why the app is not Rendered.
	Problem string
	// Pending is Rendering or Queued if it is Unreadable only until its render ends.
	Pending AppState
	Objects []Declared
	// Project is nil where there is none.
	Project Project
	Aliases Aliases
	// Tenant means that those who can change it are not known to be Argo CD's administrators.
	Tenant bool
	// Apply means that unwind applies this app itself.
	Apply bool
	// Rewound says how a branch that the app follows lost its last read commit.
	Rewound string
	// Provable is set when something besides Git may have changed the render. It
	// then has the only objects whose absence is Git's doing.
	Provable map[Ref]bool
	// Retired gives, for a set, the Applications that count as removed.
	Retired map[Ref]Retirement
}

// Permits reports whether the app's project may deploy ref.
func (a *App) Permits(ref Ref) bool { return a.Project == nil || a.Project.Permits(ref, a.Aliases) }

// Retirement is the proof that a generated app was removed.
type Retirement struct {
	// Unknown means that its repository could not be read to find out.
	Unknown   bool
	Rewound   string
	Revisions []Revision
	// Secrets are cluster Secrets that have vanished. It is proof only if they left Git.
	Secrets []Ref
	// Confirm says why a person must confirm the removal, if so.
	Confirm string
	// Behind says why the set's controller is not known to agree yet, if so.
	Behind string
}

// Declared is an object in an app's render.
type Declared struct {
	Ref    Ref
	Policy Policy
	File   string
	// Unstable objects get a new name with each render.
	Unstable bool
	Links    *Links
	// JSON is kept only where it is needed after parsing: for Applications and
	// their kin, and for apps that unwind applies.
	JSON []byte
}

// Declaration is one app's declaring of one object.
type Declaration struct {
	App    *App
	Object *Declared
}

// Tree is every app that one poll of Git found.
type Tree struct {
	// ReadAt is when the poll began.
	ReadAt time.Time
	Apps   map[AppID]*App
	// Order has parents before their children.
	Order []*App
	// Declared lists each object's declarers, in Order.
	Declared map[Ref][]Declaration
	// Dependers gives the declared objects that name a ref in depends-on.
	Dependers map[Ref][]Ref
	Warnings  []string
	// Offers has the ids in each file of approvals that could be read. Announced
	// are those that Git declares for an annotation.
	Offers    map[GitPlace][]Offer
	Announced []RemovalID
}

// Index builds Apps, Declared and Dependers from Order.
func (t *Tree) Index() {
	total := 0
	for _, app := range t.Order {
		total += len(app.Objects)
	}
	t.Apps = make(map[AppID]*App, len(t.Order))
	t.Declared = make(map[Ref][]Declaration, total)
	t.Dependers = map[Ref][]Ref{}
	firsts := make([]Declaration, 0, total)
	for _, app := range t.Order {
		t.Apps[app.ID] = app
		for i := range app.Objects {
			d := &app.Objects[i]
			if others := t.Declared[d.Ref]; others != nil {
				t.Declared[d.Ref] = append(others, Declaration{app, d})
			} else {
				firsts = append(firsts, Declaration{app, d})
				t.Declared[d.Ref] = slices.Clip(firsts[len(firsts)-1:])
			}
			if d.Links != nil {
				for _, target := range d.Links.DependsOn {
					t.Dependers[target] = append(t.Dependers[target], d.Ref)
				}
			}
		}
	}
}

// Neighbourhood is the namespace in which an object of an app could have been
// replaced, or could have moved to another app. The app may be nil.
func Neighbourhood(ref Ref, app *AppRecord) string {
	switch {
	case ref.GroupKind == KindNamespace:
		return ref.Name
	case ref.Namespace == "" && app != nil:
		return app.Spec.Destination.Namespace
	}
	return ref.Namespace
}
