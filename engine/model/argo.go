package model

import "time"

// Destination is where an app deploys: a cluster by Server or Name, and a
// namespace for the objects that name none.
type Destination struct {
	Server    string `json:"server,omitempty"`
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// AppOptions are the parts of a sync policy that bear on deletion.
type AppOptions struct {
	Options
	AllowEmpty      bool `json:"allowEmpty,omitempty"`
	CreateNamespace bool `json:"createNamespace,omitempty"`
	// OrphanDependents is PrunePropagationPolicy=orphan.
	OrphanDependents bool `json:"orphanDependents,omitempty"`
}

// AppSpec is an Application's spec.
type AppSpec struct {
	Project     string      `json:"project,omitempty"`
	Destination Destination `json:"destination"`
	Sources     []Source    `json:"sources,omitempty"`
	Options     AppOptions  `json:"options,omitzero"`
	Automated   bool        `json:"automated,omitempty"`
	AutoPrune   bool        `json:"autoPrune,omitempty"`
	SelfHeal    bool        `json:"selfHeal,omitempty"`
}

// LiveApp is an Application as the cluster has it.
type LiveApp struct {
	Spec AppSpec
	// Invalid says why the spec could not be understood.
	Invalid string
	// Resources is status.resources. Its refs have no Cluster.
	Resources []AppResource
	// Health is that of the whole app, such as Healthy or Degraded, or empty.
	Health string
	// SyncStatus is Synced, OutOfSync, Unknown, or "" if never compared.
	SyncStatus string
	// Compared are the revisions that SyncStatus is about, one for each source.
	Compared []string
	// ComparedSources are the sources that it compared, and CompareError is why that comparison does not count.
	ComparedSources []Source
	CompareError    string
	// ReconciledAt is when it last compared with the newest revision.
	ReconciledAt time.Time
	// Synced and SyncedSources are those of the last successful sync.
	Synced        []string
	SyncedSources []Source
	// SyncedByHand means that a person started that sync.
	SyncedByHand bool
	// SyncListsTasks means that the status says which objects that sync considered. See AppResource.Overlooked.
	SyncListsTasks bool
	// SyncMessage is what the last operation reports, unless it succeeded.
	SyncMessage string
	// Errors are the messages of its error conditions.
	Errors []string
	// DeletionApproved is the time in argocd.argoproj.io/deletion-approved.
	DeletionApproved time.Time
	// Labels are kept only where a set controls the Application, for its RolloutSteps.
	Labels map[string]string
	// Refresh means that someone has asked Argo CD to look at Git now.
	Refresh bool
	// Plugin means that Argo CD rendered it with a plugin, named or discovered.
	Plugin bool
	// Syncing means that an operation is waiting or running.
	Syncing bool
	// SkipReconcile means that an annotation tells Argo CD to leave it alone.
	SkipReconcile bool
	Finalizers
}

// HasStatus reports whether a controller has reported on the Application.
func (a *LiveApp) HasStatus() bool {
	return a.SyncStatus != "" || len(a.Synced) > 0 || len(a.Errors) > 0 || a.SyncMessage != ""
}

// Finalizers sorts Argo CD's finalizers by what they do.
type Finalizers struct {
	// Cascade are the finalizers that make Argo CD delete what it manages.
	Cascade []string
	// PreDelete and PostDelete mean that hooks of that phase are still to run.
	PreDelete, PostDelete bool
	// PreDeleteCleanup is set together with PreDelete, and stays until the finished hooks have been cleaned up.
	PreDeleteCleanup bool
}

// AppResource is one line of an Application's status.resources.
type AppResource struct {
	Ref Ref
	// Wanted is false for hooks, and for what a successful comparison found to require pruning.
	Wanted bool
	// Prunable marks what requires pruning, is no hook, and was compared.
	Prunable bool
	// Overlooked marks what is prunable now, although the last sync succeeded without considering it.
	Overlooked bool
	// AppliedByLastSync marks what is prunable now, although the last sync succeeded and applied it.
	AppliedByLastSync bool
	// Health is empty unless Argo CD keeps it in the Application, as version 2 does by default.
	Health string
	// OutOfSync marks what is wanted and has any status but Synced.
	OutOfSync bool
}

// SetSpec is an ApplicationSet.
type SetSpec struct {
	// PreserveResources is preserveResourcesOnDeletion.
	PreserveResources bool `json:"preserveResources,omitempty"`
	// Ephemeral is the opt-in: an app that the generator stops listing is removed.
	Ephemeral bool `json:"ephemeral,omitempty"`
	// Prune is the opt-in that has unwind do this set's deleting.
	Prune bool `json:"prune,omitempty"`
	// Policy is its own applicationsSync. See SetController.PolicyOf.
	Policy SetPolicy `json:"policy,omitempty"`
	// ReverseSteps are the steps of a RollingSync with deletionOrder: Reverse.
	ReverseSteps []RolloutStep `json:"reverseSteps,omitempty"`
	// IgnoresDifferences means that its Applications may differ from its template for good.
	IgnoresDifferences bool `json:"ignoresDifferences,omitempty"`
	// JSON is its spec. It is not stored, since a URL in it may hold a password.
	JSON []byte `json:"-"`
	// Digest covers the whole spec.
	Digest string `json:"digest,omitempty"`
	// Errors and Cascade are known only for a live set.
	Errors  []string `json:"-"`
	Cascade []string `json:"-"`
}

// Project is what an AppProject allows.
type Project interface {
	// Permits reports whether the project may deploy ref to a cluster known by
	// any of these names and servers.
	Permits(ref Ref, cluster Aliases) bool
	// PermitsSource reports whether the project may read a repository.
	PermitsSource(repoURL string) bool
	// PermitsAppsIn reports whether Applications in a namespace other than Argo
	// CD's may use the project.
	PermitsAppsIn(namespace string) bool
}

// Aliases are the destination names and servers that mean one cluster.
type Aliases struct {
	Names, Servers []string
}

// ArgoSecret is a repository, repo-creds or cluster Secret, without its secrets.
type ArgoSecret struct {
	Ref Ref
	// RepoURL is set for the first two; with Prefix it is a prefix.
	RepoURL string
	Prefix  bool
	// Name and Server are set for a cluster.
	Name, Server string
}
