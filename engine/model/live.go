package model

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

// Depth is how much a Need reads.
type Depth uint8

const (
	// Metadata lists and watches one kind's metadata.
	Metadata Depth = iota
	// Full lists and watches one kind's bodies, for Object.Detail. Never Secrets.
	Full
	// Everything lists the metadata of every kind but Events once, as a Scan.
	Everything
	// Settings watches Argo CD's ConfigMaps and its repository and cluster Secrets.
	Settings
)

// Need is a read that a rule depends on. An empty Namespace means the whole
// cluster. Everything and Settings have no Kind.
type Need struct {
	Cluster   ClusterID
	Depth     Depth
	Kind      GroupKind
	Namespace string
}

// Unowned stands for the Namespace of a scan of the whole cluster that leaves out
// what has an owner. That is most of a cluster, and never an app's own or an orphan.
const Unowned = "(unowned)"

// Knowledge says whether a read has an answer. Its zero value is "not yet".
type Knowledge struct {
	Known bool
	// Failure says why there is no answer, once that is clear.
	Failure string
	// Forbidden marks a Failure that RBAC caused.
	Forbidden bool
}

// Pending reports whether the answer is still to come.
func (k Knowledge) Pending() bool { return !k.Known && k.Failure == "" }

// Table is the current objects of one kind, by namespace and name. It is not
// Known while its watch is broken.
type Table struct {
	Knowledge
	Objects map[string]map[string]*Object
	// RanPreDeleteHooks has the Applications that were seen in that state since the table was last listed.
	// The state can last only a few milliseconds, so Objects may already have a later one, or none.
	RanPreDeleteHooks map[Ref]bool
}

// In yields the objects of a namespace, or all of them for "".
func (t *Table) In(namespace string) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		each := func(byName map[string]*Object) bool {
			for _, o := range byName {
				if !yield(o) {
					return false
				}
			}
			return true
		}
		if namespace != "" {
			each(t.Objects[namespace])
			return
		}
		for _, byName := range t.Objects {
			if !each(byName) {
				return
			}
		}
	}
}

// Put adds or replaces an object.
func (t *Table) Put(o *Object) {
	if t.Objects == nil {
		t.Objects = map[string]map[string]*Object{}
	}
	if t.Objects[o.Ref.Namespace] == nil {
		t.Objects[o.Ref.Namespace] = map[string]*Object{}
	}
	t.Objects[o.Ref.Namespace][o.Ref.Name] = o
}

// Scan is one listing of all kinds, in a namespace or the whole cluster.
type Scan struct {
	// Started is when the first list was sent.
	Started time.Time
	// Tables has every kind that was tried; one that failed is not Known. A kind
	// that had a current Metadata table at the time may be left out.
	Tables map[GroupKind]*Table
	// Unavailable gives, by API group, why its kinds could not be discovered or
	// its aggregated server did not answer.
	Unavailable map[string]string
}

// APIKind is how a cluster serves a kind.
type APIKind struct {
	Resource   string
	Version    string
	Namespaced bool
	ShortNames []string
	// ReadOnly marks a kind that cannot be deleted, such as PodMetrics. It is
	// nobody's content, so scans leave it out.
	ReadOnly bool
}

// API is a cluster's discovery. It is never changed once made.
type API struct {
	// Version is the server's, as in v1.34.3.
	Version string
	// Versions are "group/version" and "group/version/Kind", sorted, for Helm.
	Versions []string
	// Kinds are those that can be listed.
	Kinds map[GroupKind]APIKind
	// Failed gives, by group, why its discovery failed, naming the APIService.
	Failed map[string]string
}

// Cluster is what is known of one cluster.
type Cluster struct {
	ID   ClusterID
	Name string
	// Failure says why the cluster cannot be used, if so.
	Failure string
	// CredentialRejected marks a Failure that unwind's credential caused.
	CredentialRejected bool
	// Scoped means that unwind was given only its Namespaces.
	Scoped     bool
	Namespaces []string
	// API is nil until discovery has answered once.
	API *API
	// Tables is keyed by needs of depth Metadata and Full. A table for the whole
	// cluster also answers for each namespace.
	Tables map[Need]*Table
	// Scans is keyed by namespace. The scan for "" also answers for each one.
	Scans map[string]*Scan

	// Settings says whether Tracking and Secrets have been read.
	Settings Knowledge
	Tracking Tracking
	// Installation is nil where there is no Argo CD to read it from.
	Installation Installation
	Secrets      []ArgoSecret
	// SetController and SetClusters come with the Settings. SetClusters is nil if
	// unwind may not read the cluster Secrets, and empty if there are none.
	SetController SetController
	SetClusters   []SetCluster
}

// Live is every cluster that has an identity.
type Live map[ClusterID]*Cluster

var noObjects = &Table{Knowledge: Knowledge{Known: true}}

// Table answers a need of depth Metadata or Full; it is never nil. A kind that
// the cluster provably does not serve has no objects.
func (l Live) Table(need Need) *Table {
	c := l[need.Cluster]
	switch {
	case c == nil:
		return &Table{Knowledge: Knowledge{Failure: "the cluster is no longer configured"}}
	case c.Failure != "":
		return &Table{Knowledge: Knowledge{Failure: c.Failure}}
	case c.API == nil:
		return &Table{}
	case c.Scoped && need.Namespace != "" && !slices.Contains(c.Namespaces, need.Namespace):
		return &Table{Knowledge: Knowledge{Failure: "namespace " + need.Namespace + " is not one of those that unwind was given", Forbidden: true}}
	}
	if _, served := c.API.Kinds[need.Kind]; !served {
		if why, failed := c.API.Failed[need.Kind.Group]; failed {
			return &Table{Knowledge: Knowledge{Failure: why}}
		}
		return noObjects
	}
	wide := need
	wide.Namespace = ""
	narrowTable, wideTable := c.Tables[need], c.Tables[wide]
	switch {
	case wideTable != nil && (wideTable.Known || narrowTable == nil):
		return wideTable
	case narrowTable != nil:
		return narrowTable
	}
	return &Table{}
}

// Get looks an object up. It is absent only if it is nil and Known.
func (l Live) Get(ref Ref, depth Depth) (*Object, Knowledge) {
	t := l.Table(Need{Cluster: ref.Cluster, Depth: depth, Kind: ref.GroupKind, Namespace: ref.Namespace})
	if !t.Known {
		return nil, t.Knowledge
	}
	return t.Objects[ref.Namespace][ref.Name], t.Knowledge
}

// Scan gives the newest scan that covers a namespace, or nil.
func (c *Cluster) Scan(namespace string) *Scan {
	narrow, wide := c.Scans[namespace], c.Scans[""]
	if narrow == nil || wide != nil && wide.Started.After(narrow.Started) {
		return wide
	}
	return narrow
}

// Route is what a destination resolves to.
type Route struct {
	// ID is empty for a cluster that is not ours or has never been reached.
	ID   ClusterID
	Name string
	// Ours is false for a destination that this instance has no cluster for.
	Ours bool
	// Failure says why the cluster cannot be used now, or why it is not ours.
	Failure string
	// API is the last discovery, or nil.
	API     *API
	Aliases Aliases
}

// Router resolves destinations. It is a snapshot, safe for concurrent use.
type Router interface {
	// Named resolves a cluster of the config; "" is the first.
	Named(name string) Route
	// Route resolves the destination of an Application that is in argoCluster.
	Route(argoCluster ClusterID, to Destination) Route
}

// ClusterName names a cluster for people, also one that is no longer configured.
func ClusterName(id ClusterID, live Live, pins map[string]ClusterID) string {
	if c := live[id]; c != nil {
		return c.Name
	}
	name := ""
	for pinned, pin := range pins {
		if pin == id && (name == "" || pinned < name) {
			name = pinned
		}
	}
	if name == "" {
		return string(id)
	}
	return name
}

// Lookup says how a kind is served. A nil API serves nothing.
func (a *API) Lookup(kind GroupKind) (APIKind, bool) {
	if a == nil {
		return APIKind{}, false
	}
	served, ok := a.Kinds[kind]
	return served, ok
}

// Everything yields the objects of a cluster's last whole or Unowned scan, taking
// each kind that is being watched from its watch instead.
func (l Live) Everything(id ClusterID) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		c := l[id]
		if c == nil || c.API == nil || c.Scan(Unowned) == nil {
			return
		}
		for kind := range c.API.Kinds {
			t := l.Table(Need{Cluster: id, Kind: kind})
			if !t.Known {
				t = cmp.Or(c.Scan(Unowned).Tables[kind], t)
			}
			for o := range t.In("") {
				if !yield(o) {
					return
				}
			}
		}
	}
}
