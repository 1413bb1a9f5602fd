package model

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"
)

// State is where an entry stands.
type State string

const (
	// Wanted entries are declared, or were by an app that cannot be read.
	Wanted State = ""
	// Unproven entries are no longer declared, with no proof that this was meant.
	Unproven State = "unproven"
	// Leaving entries belong to a removal and may still exist.
	Leaving State = "leaving"
	// Gone entries belong to a removal and no longer exist. They are kept for a
	// while, to notice an object that returns.
	Gone State = "gone"
)

// Entry is the inventory's record of one object. It is never changed once it
// is in an Inventory: changes replace it with a copy.
type Entry struct {
	Ref Ref `json:"ref"`
	// UID is empty until the object has been seen live with evidence that its app
	// applied it. Nothing is deleted without one.
	UID   UID   `json:"uid,omitempty"`
	State State `json:"state,omitempty"`
	// App owns the object. Declarers are the apps that last declared it.
	App       AppID   `json:"app"`
	Declarers []AppID `json:"declarers,omitempty"`
	File      string  `json:"file,omitempty"`
	// Policy is as last declared; LivePolicy as last seen live.
	Policy     Policy `json:"policy,omitzero"`
	LivePolicy Policy `json:"livePolicy,omitzero"`
	// Marks are the live marks when it was last declared.
	Marks Marks `json:"marks,omitzero"`

	// Handover is set while a new owner has not yet applied the object.
	Handover *Handover `json:"handover,omitempty"`
	// Released is set by `keep` and `restore`.
	Released *Release `json:"released,omitempty"`
	// Exit is set for Leaving and Gone entries.
	Exit *Exit `json:"exit,omitempty"`
	// Intent is set from before a DELETE until its outcome is in the journal.
	Intent *Intent `json:"intent,omitempty"`
	// Vanished is set while the object of this UID is known not to exist.
	Vanished *Vanishing `json:"vanished,omitempty"`
}

// Instance identifies the incarnation that the inventory holds.
func (e *Entry) Instance() Instance { return Instance{e.Ref, e.UID} }

// Edit gives a copy that can be changed, Exit included. Its slices are shared,
// so they must be replaced, not written to.
func (e *Entry) Edit() *Entry {
	edited := *e
	if e.Exit != nil {
		exit := *e.Exit
		edited.Exit = &exit
	}
	return &edited
}

// Handover carries the former owner's protection, so that declaring another
// app's object and dropping it again cannot get around that.
type Handover struct {
	From       string `json:"from"`
	Protection Option `json:"protection,omitempty"`
}

// Release takes one incarnation of an object out of unwind's hands.
type Release struct {
	Act
	// Restored releases end when Git declares the object again.
	Restored bool `json:"restored,omitempty"`
}

// Act is who did something, and when.
type Act struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}

// LeftoverKind is a kind of object that Git never declared but a removal strands.
type LeftoverKind string

// The kinds of leftover, as the config names them.
const (
	CreatedNamespaces      LeftoverKind = "createdNamespaces"
	CertificateSecrets     LeftoverKind = "certificateSecrets"
	VolumeClaims           LeftoverKind = "volumeClaims"
	ClusterServiceVersions LeftoverKind = "clusterServiceVersions"
	// Hooks go with their app without being asked for, so the config has no such name.
	Hooks LeftoverKind = "hooks"
)

// Exit is an entry's way out.
type Exit struct {
	Removal RemovalID `json:"removal"`
	// Commit is the commit that removed it, where that is known.
	Commit    *Commit    `json:"commit,omitempty"`
	Approvals []Approval `json:"approvals,omitempty"`
	// WithApp means that it left with its app, although an app of that name is back.
	WithApp bool `json:"withApp,omitempty"`
	// Forbidden means that its project did not permit it once its Application had been deleted.
	Forbidden bool `json:"forbidden,omitempty"`
	// Leftover is set for a leftover; Origin is the entry that strands it.
	Leftover LeftoverKind `json:"leftover,omitempty"`
	Origin   Ref          `json:"origin,omitzero"`
	// Takes are the dependents that its DELETE set on their way.
	Takes   []Instance `json:"takes,omitempty"`
	Failure *Failure   `json:"failure,omitempty"`
	// Verdict is for the journal, should someone else delete the object. It never decides anything.
	Verdict *Verdict `json:"verdict,omitempty"`
	// Detaches counts how often Argo CD's cascade finalizer was taken off;
	// Sticky means that admission put it back.
	Detaches int  `json:"detaches,omitempty"`
	Sticky   bool `json:"sticky,omitempty"`
	// Deletions counts the incarnations that unwind has deleted.
	Deletions int       `json:"deletions,omitempty"`
	GoneAt    time.Time `json:"goneAt,omitzero"`
}

// Approval ends one guard for the entry's present UID.
type Approval struct {
	Act
	Reason Reason `json:"reason"`
	// WithinBudget marks a tenant's approval, which leaves the object counted against the budget.
	WithinBudget bool `json:"withinBudget,omitempty"`
	// Covers are the other objects that the guard named when it was approved.
	Covers []UID `json:"covers,omitempty"`
	// Scope keeps a hold on the whole removal apart from a guard of the object that has the same reason.
	// An approval that an earlier release stored has none, and ends both.
	Scope ApprovalScope `json:"scope,omitempty"`
}

// ApprovalScope is the kind of guard that an approval ends.
type ApprovalScope string

// The kinds of guard.
const (
	ScopeRemoval ApprovalScope = "removal"
	ScopeObject  ApprovalScope = "object"
)

// HoldApproved reports whether a person has ended a hold on the whole removal for this object.
func (x *Exit) HoldApproved(reason Reason) bool {
	return slices.ContainsFunc(x.Approvals, func(a Approval) bool { return a.Reason == reason && a.Scope != ScopeObject })
}

// Intent says that a DELETE may have been sent.
type Intent struct {
	At      time.Time `json:"at"`
	UID     UID       `json:"uid"`
	Removal RemovalID `json:"removal"`
	App     string    `json:"app"`
	Commit  *Commit   `json:"commit,omitempty"`
	// Approved deletions do not count against the budget.
	Approved bool `json:"approved,omitempty"`
}

// Failure is the last failed attempt at a step.
type Failure struct {
	Reason   Reason    `json:"reason"`
	Message  string    `json:"message"`
	Attempts int       `json:"attempts"`
	Since    time.Time `json:"since"`
	RetryAt  time.Time `json:"retryAt"`
}

// RemovalID names a removal. It is a digest of what the removal holds, so a
// plan and the run that follows it agree.
type RemovalID string

// NewRemovalID names a set of objects. Salt tells apart two sets that are equal.
func NewRemovalID(salt string, members []Instance) RemovalID {
	lines := make([]string, len(members))
	for i, m := range members {
		lines[i] = string(m.UID) + " " + string(m.Ref.Cluster) + " " + m.Ref.Group + " " + m.Ref.String()
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(salt + "\n" + strings.Join(lines, "\n")))
	return RemovalID(hex.EncodeToString(sum[:5]))
}

// Removal is a set of objects that left Git together.
type Removal struct {
	ID     RemovalID `json:"id"`
	Source string    `json:"source,omitempty"`
	// Title says what left, as in "app shop".
	Title string    `json:"title"`
	At    time.Time `json:"at"`
	// From are the living apps that dropped it; empty for approved orphans.
	From []AppID `json:"from,omitempty"`
	// Apps are the apps that it removes.
	Apps []AppID `json:"apps,omitempty"`
	// Served is the grace served up to LastRead, which is zero after a failed read.
	Served   time.Duration `json:"served,omitempty"`
	LastRead time.Time     `json:"lastRead,omitzero"`
	// Latches are the holds on the removal as a whole.
	Latches []RemovalHold `json:"latches,omitempty"`
	// Suspects are apps that became unreadable, or arrived so, in the same change.
	Suspects []AppID `json:"suspects,omitempty"`
	// Additions are what the same change added and is not yet known to be live.
	Additions []Addition `json:"additions,omitempty"`
	// Successors are what the same change added that may take over, live or not.
	Successors []Addition `json:"successors,omitempty"`
	// Confirmed is the deletion-approved time that ended its confirm hold.
	Confirmed time.Time `json:"confirmed,omitzero"`

	// Disclosures are the ids that it has been shown under, oldest first. With none, that is its ID.
	Disclosures []Disclosure `json:"disclosures,omitempty"`
	// Invitations name each file or annotation that was seen without an id while that id's hold was showing.
	Invitations []string `json:"invitations,omitempty"`

	// Deleted counts the objects that unwind has deleted for it.
	Deleted int `json:"deleted,omitempty"`
	// Spent counts its finished deletions that nobody approved.
	Spent int `json:"spent,omitempty"`
	// SpentBy divides them by Inventory.ProjectOf. It is replaced, never written to.
	SpentBy    map[string]int `json:"spentBy,omitempty"`
	Started    time.Time      `json:"started,omitzero"`
	LastDelete time.Time      `json:"lastDelete,omitzero"`
}

// Adopted reports whether the removal is of orphans that a person approved.
func (r *Removal) Adopted() bool { return len(r.From) == 0 }

// HeldFor reports whether the removal is held for reason.
func (r *Removal) HeldFor(reason Reason) bool {
	return slices.ContainsFunc(r.Latches, func(h RemovalHold) bool { return h.Reason == reason })
}

// RemovalHold is a hold on a whole removal that only an approval ends.
type RemovalHold struct {
	Reason Reason `json:"reason"`
	Detail string `json:"detail"`
	// OfSet marks a confirm hold that an ApplicationSet caused. Argo CD's deletion-approved does not end it.
	OfSet bool `json:"ofSet,omitempty"`
}

// Latch is the former name of RemovalHold.
//
// Deprecated: Use RemovalHold.
type Latch = RemovalHold

// Latched is the former name of HeldFor.
//
// Deprecated: Use HeldFor.
func (r *Removal) Latched(reason Reason) bool { return r.HeldFor(reason) }

// Addition is an object that may replace something of a removal.
type Addition struct {
	Ref Ref   `json:"ref"`
	App AppID `json:"app"`
	// NewApp means that the same change added its app.
	NewApp bool `json:"newApp,omitempty"`
}
