package model

import "time"

// Item is one object in a report. Its JSON is a contract: add, never change.
type Item struct {
	// Cluster is the cluster's name.
	Cluster   string    `json:"cluster"`
	Group     string    `json:"group"`
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	App       string    `json:"app"`
	Action    Action    `json:"action"`
	Reason    Reason    `json:"reason"`
	Detail    string    `json:"detail"`
	ID        RemovalID `json:"id"`

	UID    UID     `json:"uid,omitempty"`
	Commit *Commit `json:"commit,omitempty"`
	// Next is the command that would move it on.
	Next string `json:"next,omitempty"`
	// Order is its depth in the order graph, from 1; 0 for what is not going.
	Order int `json:"order,omitempty"`
	// After has the UIDs of the items that it waits for (the first few), and
	// Blocks how many items wait for it, given for a stuck item.
	After  []UID `json:"after,omitempty"`
	Blocks int   `json:"blocks,omitempty"`
	// Exposes is how many other objects approving it would accept the loss of.
	Exposes int `json:"exposes,omitempty"`
	// Exposed names each of them.
	Exposed []string `json:"exposed,omitempty"`
	// Further are the holds that it meets once its reason has ended. WholeID approves every hold of
	// its removal at once, and is set where some item of that removal has a further hold.
	Further []FurtherHold `json:"further,omitempty"`
	WholeID RemovalID     `json:"wholeID,omitempty"`
	// Overdue marks a wait for Argo CD that has lasted longer than grace and stuckAfter together.
	Overdue bool `json:"overdue,omitempty"`
	// Time is when it was deleted; for an orphan, when it was created.
	Time time.Time `json:"time,omitzero"`
	// Holds is what an orphan still costs.
	Holds *Footprint `json:"holds,omitempty"`

	// The rest serves the engine, and does not cross the socket. Home is the
	// cluster of the Argo CD that marked an orphan.
	Ref    Ref       `json:"-"`
	Covers []UID     `json:"-"`
	Home   ClusterID `json:"-"`
	// Cause is set for what an approval could move on.
	Cause *Cause `json:"-"`
	// AlsoBehind means that its wait also says what Argo CD has yet to do, so that one approval ends both.
	AlsoBehind bool `json:"-"`
}

// NewItem starts an item for ref.
func NewItem(ref Ref, cluster string) Item {
	return Item{Ref: ref, Cluster: cluster, Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
}

// Object gives the item's identity without its cluster.
func (i Item) Object() Ref {
	return Ref{GroupKind: GroupKind{i.Group, i.Kind}, Namespace: i.Namespace, Name: i.Name}
}

// Outstanding reports whether the item counts as work left. Keeps and orphans
// do not.
func (i Item) Outstanding() bool {
	return i.Action != Keep && i.Action != Deleted && i.Reason != ReasonOrphan
}

// Footprint is what objects hold on to.
type Footprint struct {
	Replicas      int64 `json:"replicas,omitempty"`
	MilliCPU      int64 `json:"milliCPU,omitempty"`
	MemoryBytes   int64 `json:"memoryBytes,omitempty"`
	StorageBytes  int64 `json:"storageBytes,omitempty"`
	LoadBalancers int64 `json:"loadBalancers,omitempty"`
}

// Report is the answer of plan, status and orphans. Items is never nil, and is
// in deletion order.
type Report struct {
	Time   time.Time `json:"time,omitzero"`
	Mode   string    `json:"mode"`
	Paused *Act      `json:"paused,omitempty"`
	// PauseUnsaved means that the pause is in force, but that a restart would end it.
	PauseUnsaved bool `json:"pauseUnsaved,omitempty"`
	// Revision is the revision that a preview read.
	Revision string `json:"revision,omitempty"`
	// Comparison is set for a plan from Git alone.
	Comparison *Comparison     `json:"comparison,omitempty"`
	Items      []Item          `json:"items"`
	Removals   []RemovalStatus `json:"removals,omitempty"`
	Sources    []SourceStatus  `json:"sources,omitempty"`
	Clusters   []ClusterStatus `json:"clusters,omitempty"`
	// RetainedVolumes are those that restore can still bind, the first to expire first.
	RetainedVolumes []RetainedVolume `json:"retainedVolumes,omitempty"`
	// Apps lists the apps that are not plainly rendered.
	Apps []AppStatus `json:"apps,omitempty"`
	// Errors make `run --once` exit 1; Warnings do not.
	Errors   []string `json:"errors,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Unchecked names what a plan from Git alone could not check.
	Unchecked []string `json:"unchecked,omitempty"`
	Inventory Totals   `json:"inventory"`
}

// Totals counts what unwind knows of.
type Totals struct {
	Apps    int `json:"apps"`
	Objects int `json:"objects"`
	Orphans int `json:"orphans"`
}

// RemovalStatus is the progress of one removal.
type RemovalStatus struct {
	ID      RemovalID `json:"id"`
	Source  string    `json:"source,omitempty"`
	Title   string    `json:"title"`
	At      time.Time `json:"at"`
	Started time.Time `json:"started,omitzero"`
	// Finished is set once unwind has deleted something and only keeps are left.
	Finished time.Time `json:"finished,omitzero"`
	Deleted  int       `json:"deleted"`
	Left     int       `json:"left"`
	InFlight int       `json:"inFlight"`
}

// SourceStatus is how reading a configured source last went.
type SourceStatus struct {
	Name     string    `json:"name"`
	URL      string    `json:"url"`
	Revision string    `json:"revision"`
	Commit   string    `json:"commit,omitempty"`
	LastRead time.Time `json:"lastRead,omitzero"`
	Stale    bool      `json:"stale"`
	Error    string    `json:"error,omitempty"`
	// Roots counts the roots of DiscoveredSource, which has a URL, revision and commit only if they all share one.
	Roots int `json:"roots,omitempty"`
}

// ClusterStatus is whether a cluster can be used.
type ClusterStatus struct {
	Name    string    `json:"name"`
	ID      ClusterID `json:"id,omitempty"`
	Version string    `json:"version,omitempty"`
	Error   string    `json:"error,omitempty"`
}

// AppStatus says why an app is not plainly rendered.
type AppStatus struct {
	Name   string   `json:"name"`
	Source string   `json:"source"`
	State  AppState `json:"state"`
	Detail string   `json:"detail,omitempty"`
}

// History is the journal. Items are unwind's deletions, oldest first; Events
// are everything else but intents. Neither is nil.
type History struct {
	Items  []Item  `json:"items"`
	Events []Event `json:"events"`
}

// Explanation is the answer of why.
type Explanation struct {
	// Summary is the answer in one sentence.
	Summary    string        `json:"summary"`
	DeclaredBy []DeclaredRef `json:"declaredBy,omitempty"`
	Commit     *Commit       `json:"commit,omitempty"`
	// Chain starts at the object and ends at the root cause.
	Chain []Item `json:"chain"`
	// Items are an app's objects that are on their way out.
	Items []Item   `json:"items,omitempty"`
	Notes []string `json:"notes,omitempty"`
	Next  string   `json:"next,omitempty"`
}

// DeclaredRef says where an object is declared.
type DeclaredRef struct {
	App  string `json:"app"`
	Repo string `json:"repo,omitempty"`
	File string `json:"file,omitempty"`
}

// Severity grades a finding.
type Severity string

// The severities. Only SeverityError makes doctor exit 1.
const (
	SeverityOK      Severity = "ok"
	SeverityWarning Severity = "warning"
	SeverityError   Severity = "error"
)

// Finding is one result of doctor.
type Finding struct {
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix,omitempty"`
}

// Diagnosis is the answer of doctor.
type Diagnosis struct {
	Findings []Finding `json:"findings"`
}

// NameOrphans gives a group of orphans the id by which exactly they are approved.
func NameOrphans(items []*Item) {
	members := make([]Instance, len(items))
	for i, item := range items {
		members[i] = Instance{item.Ref, item.UID}
	}
	id := NewRemovalID(string(ReasonOrphan), members)
	for _, item := range items {
		item.ID, item.Next = id, "unwind approve "+string(id)
	}
}
