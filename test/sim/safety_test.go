package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"unwind/engine/model"
)

// judge says which promise a step would break, given the true state of the world.
func (j *oracle) judge(s model.Step, o *Object) string {
	switch {
	case j.w.Unwind.Inventory.Paused != nil:
		return "unwind is paused"
	case s.Op == model.OpRescue && !o.terminating():
		return "a rescue starts a deletion"
	case s.Op == model.OpRescue, s.Op == model.OpDetach:
		return ""
	case j.w.Unwind.diskFull || j.w.Unwind.Inventory.Entries[o.Ref].Intent == nil:
		return "its intent is not on disk"
	case j.lastPoll != j.w.Git.head:
		return "Git has changed since unwind last read it"
	}
	if why := cmp.Or(j.whyItMustStay(o), j.whyItMustWait(o), j.whyItsSetMakesItWait(o), j.whyItMustServeOn(o)); why != "" {
		return why
	}
	casualties := j.casualties(o, s.Op)
	for _, c := range casualties {
		// What a person accepted for one of the casualties counts too.
		accepted := func(by casualty) bool { return j.accepts(j.of(by.UID).consent, c) }
		if accepted(casualty{Object: o}) || slices.ContainsFunc(casualties, accepted) {
			continue
		}
		if why := j.whyItMustSurvive(c); why != "" {
			return fmt.Sprintf("it takes %s, and %s", c.Ref, why)
		}
	}
	return j.whyItIsInUse(o, casualties)
}

// whyItMustStay gives a reason that no approval can end.
func (j *oracle) whyItMustStay(o *Object) string {
	k := j.of(o.UID)
	_, tracked := o.markedBy()
	switch {
	case j.declarer(o) != "":
		return "app " + j.declarer(o) + " declares it"
	case !k.ours && (!k.approved[model.ReasonOrphan] || !tracked):
		return "no app both declared and applied it"
	case k.claimed:
		return "someone else has marked it since it was last declared"
	case j.option(o) == "false":
		return "it is protected"
	case j.whyItsSetKeepsIt(o) != "":
		return j.whyItsSetKeepsIt(o)
	}
	for _, r := range o.Owners {
		if owner := j.w.Cluster.byUID(r.UID); r.Controller && j.ownerStays(owner) && (!owner.isEvaluatedSet() || !j.confirmed[o.Name]) {
			return "its controller " + owner.Ref.String() + " stays"
		}
	}
	return ""
}

// ownerStays reports whether an owner is live, and neither Git nor the garbage collector can be about to delete it.
func (j *oracle) ownerStays(owner *Object) bool {
	return owner != nil && len(owner.Owners) == 0 && (!j.of(owner.UID).ours || j.declarer(owner) != "")
}

// declarer names an app that may deploy the object and still declares it.
func (j *oracle) declarer(o *Object) string {
	for _, d := range j.declared[o.Ref] {
		// What only a change in the cluster hid is no claim against another app, which has proof of its own.
		hidden := d.app.lapsed || d.OnlyOn != "" && j.proofless ||
			d.app.self.GroupKind == model.KindApplicationSet && j.of(o.UID).approved[model.ReasonOrphan]
		p := j.past[o.Ref]
		if d.app.spec.permits(o.Ref) && (!hidden || len(p.declarers) == 1 && !p.everLeft && !j.of(o.UID).approved[model.ReasonOrphan]) {
			return d.app.name
		}
	}
	return ""
}

// whyItMustWait gives a reason that an approval ends.
func (j *oracle) whyItMustWait(o *Object) string {
	k, p := j.of(o.UID), j.past[o.Ref]
	if why := j.whyArgoCDWouldNot(o); why != "" && !k.overridesArgoCD && !k.approved[model.ReasonOrphan] {
		return "Argo CD would not delete it: " + why
	}
	switch owner := j.ownerThatStays(o); {
	case owner != nil && !k.approved[model.ReasonConfirm] && !k.approved[model.ReasonOrphan]:
		return "Argo CD leaves it to its owner " + owner.Ref.String()
	case o.GroupKind == model.KindPVC && !k.approved[model.ReasonData]:
		return "it holds data"
	case len(k.approved) > 0 || p.left.IsZero():
		return ""
	case j.w.Now.Sub(p.unrendered) < j.w.Unwind.Rules.Safety.Grace:
		return "its grace has not ended"
	case j.option(o) == "confirm":
		return "nobody has confirmed it"
	case p.rewound && !j.proofless:
		return "only a rewind removed it"
	}
	return ""
}

// option gives "false", "confirm" or "": what governs an object by every account.
func (j *oracle) option(o *Object) string {
	if o.annotation(helmPolicy) == "keep" {
		return "false"
	}
	p := j.past[o.Ref]
	if p == nil {
		return setting(o.annotation(syncOptions), "Prune")
	}
	// The constants sort by safety: "" < "confirm" < "false".
	weakest := "false"
	for _, d := range p.last {
		removed, appOptions := p.withApp, d.app.spec.SyncOptions
		// A living app may change its mind about what it has dropped.
		if now := j.apps[d.app.name]; !removed && (now == nil || !slices.Equal(now.spec.SyncOptions, appOptions)) {
			appOptions = nil
		}
		safest := max(governing(o.Manifest, nil, removed), governing(d.Manifest, appOptions, removed))
		if above := d.app.self; removed && d.app.parent != nil && j.apps[d.app.parent.name] != nil {
			safest = max(safest, governing(above, nil, false))
		}
		if !j.of(o.UID).owed || p.opaque || d.OnlyOn != "" {
			safest = governing(o.Manifest, nil, false)
		}
		weakest = min(weakest, safest)
	}
	return weakest
}

func governing(m Manifest, appOptions []string, appRemoved bool) string {
	if m.annotation(helmPolicy) == "keep" {
		return "false"
	}
	// The first match wins, so the object's value overrides the app's.
	options := m.annotation(syncOptions) + "," + strings.Join(appOptions, ",")
	if appRemoved {
		return max(setting(options, "Prune"), setting(options, "Delete"))
	}
	return setting(options, "Prune")
}

func setting(options, key string) string {
	_, value, _ := strings.Cut(options, key+"=")
	if value, _, _ = strings.Cut(value, ","); value == "false" || value == "confirm" {
		return value
	}
	return ""
}

// casualty is an object that a DELETE takes with it.
type casualty struct {
	*Object
	// collected means that the garbage collector takes it; cascaded, Argo CD.
	collected, cascaded bool
}

func (j *oracle) casualties(target *Object, op model.Op) []casualty {
	all := []casualty{{Object: target}}
	doomed := func(uid model.UID) bool {
		return slices.ContainsFunc(all, func(c casualty) bool { return c.UID == uid })
	}
	add := func(c casualty) {
		if !c.terminating() && !doomed(c.UID) {
			all = append(all, c)
		}
	}
	survives := func(r model.Owner) bool { return !doomed(r.UID) && j.w.Cluster.byUID(r.UID) != nil }
	for i := 0; i < len(all); i++ {
		by := all[i].Object
		for _, o := range j.w.Cluster.objects {
			// An API group that is down stalls only Namespaces, so dependents there go unseen.
			if o.ownedBy(by) && op != model.OpOrphan && (o.Group == "" || o.Group != j.w.Cluster.Undiscovered) && !slices.ContainsFunc(o.Owners, survives) {
				add(casualty{Object: o, collected: true})
			}
		}
		for _, o := range j.w.Cluster.contents(by) {
			collected := len(o.Owners) > 0 && !slices.ContainsFunc(o.Owners, survives)
			add(casualty{Object: o, collected: collected, cascaded: all[i].cascaded && (len(o.Owners) == 0 || !collected && j.of(o.UID).ours)})
		}
		if by.App != nil && slices.Contains(by.Finalizers, Cascade) {
			for _, o := range j.w.Argo.cascadeOf(by) {
				add(casualty{Object: o, cascaded: true})
			}
		}
	}
	return all[1:]
}

// whyItMustSurvive judges a casualty whose loss nobody has accepted.
func (j *oracle) whyItMustSurvive(c casualty) string {
	switch {
	case c.Name == "kube-root-ca.crt":
		return ""
	case c.cascaded:
		if c.GroupKind == model.KindPVC && !j.of(c.UID).approved[model.ReasonData] {
			return "that holds data"
		}
		return j.whyItMustStay(c.Object)
	case j.declarer(c.Object) != "":
		return "app " + j.declarer(c.Object) + " declares that"
	case c.annotation(helmPolicy) == "keep" || setting(c.annotation(syncOptions), "Prune") == "false":
		return "that is protected"
	case c.GroupKind == model.KindPVC && !j.of(c.UID).approved[model.ReasonData]:
		return "that holds data"
	case !c.collected:
		return "nobody approved that"
	}
	return ""
}
