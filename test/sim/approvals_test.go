package sim

import (
	"slices"
	"strings"

	"unwind/engine/model"
	"unwind/engine/track"
)

// consent is what people have agreed to for one object. The judge works it out from
// the names that they were shown, and never from the planner's own account.
type consent struct {
	approved map[model.Reason]bool
	// losses are the other objects whose loss they accepted.
	losses []model.UID
	// broken names what they agreed to leave without the object.
	broken []string
	// overridesArgoCD means that they ended a wait which said that Argo CD is behind.
	overridesArgoCD bool
	// unlisted means that they were told that not everything could be listed.
	unlisted bool
}

// shown is what a person read of a plan.
type shown struct {
	items []model.Item
	// live gives the object that each name meant then.
	live map[string]model.UID
}

func (h *history) show(items []model.Item) *shown {
	s := &shown{live: map[string]model.UID{}, items: slices.DeleteFunc(slices.Clone(items), func(item model.Item) bool {
		// An orphan that nothing explains is left, so that it shows as unfinished.
		return !track.Approvable(item) || item.Reason == model.ReasonOrphan && !h.judge.proofless
	})}
	for _, o := range h.Cluster.objects {
		s.live[o.Ref.String()] = o.UID
	}
	return s
}

func (h *history) approveSome() {
	items := h.plan().Items
	if len(items) > 0 && h.oneIn(2) {
		items = []model.Item{pick(h, items...)}
	}
	h.approveNow(items)
}

// approveNow approves items of the present plan, which unwind must accept.
func (h *history) approveNow(items []model.Item) {
	s := h.show(items)
	for _, req := range requestsFor(s.items) {
		if err := h.approve(s, req); err != nil {
			h.fail("unwind refuses the id %s, which it has just shown: %v", req.ID, err)
		}
	}
}

// approveLater has a person read the plan or, the next time, approve the ids that they read.
func (h *history) approveLater() {
	p := h.plan()
	if h.read == nil {
		// `unwind plan` answers only once the cluster has.
		for tries := 0; p.Reading && tries < 10; tries++ {
			p = h.plan()
		}
		h.tell("a person reads the plan")
		h.read = h.show(p.Items)
		if h.oneIn(2) {
			return
		}
		pick(h, (*history).strangerActs, (*history).strangerActs, (*history).toggleFault, (*history).wait)(h)
		h.plan()
	}
	for _, req := range requestsFor(h.read.items) {
		req.Objects = nil
		if h.approve(h.read, req) == nil {
			h.met["an old id was accepted"]++
		} else {
			h.met["an old id was refused"]++
		}
	}
	h.read = nil
}

func (h *history) approve(s *shown, req model.Request) error {
	approved, err := h.Unwind.engine.Approve(h.Unwind.surroundings(), req)
	for _, item := range approved {
		h.tell("a person approves %s, and so %s: %s: %s", req.ID, item.Ref, item.Reason, item.Detail)
		h.judge.approve(s, item)
	}
	return err
}

// approve notes that an approval has ended a guard. Of a guard that says what would
// be lost or broken, the person has accepted only what they were shown.
func (j *oracle) approve(s *shown, now model.Item) {
	uid, ended := now.UID, now.Reason
	k := &j.of(uid).consent
	if k.approved == nil {
		k.approved = map[model.Reason]bool{}
	}
	k.overridesArgoCD = k.overridesArgoCD || ended == model.ReasonArgoBehind || strings.Contains(now.Detail, "; besides, ")
	risks := []model.Reason{model.ReasonData, model.ReasonCollateral, model.ReasonInUse, model.ReasonNeeded}
	if !slices.Contains(risks, ended) {
		k.approved[ended] = true
	}
	at := slices.IndexFunc(s.items, func(item model.Item) bool { return item.UID == uid })
	if at < 0 {
		return
	}
	item := s.items[at]
	// A hold that was shown behind the item's own reason has been seen too.
	if at := slices.IndexFunc(item.Further, func(h model.FurtherHold) bool { return h.Reason == ended }); at >= 0 && item.Reason != ended {
		item.Reason, item.Exposed = ended, item.Further[at].Exposed
	}
	k.approved[item.Reason] = true
	if item.Reason == model.ReasonInUse {
		k.broken = append(k.broken, item.Exposed...)
	}
	if item.Reason != model.ReasonCollateral && item.Reason != model.ReasonData {
		return
	}
	for _, name := range item.Exposed {
		k.losses, k.unlisted = append(k.losses, s.live[name]), k.unlisted || name == "whatever cannot be listed"
	}
}

// accepts reports whether the loss of an object was agreed to.
func (j *oracle) accepts(k consent, c casualty) bool {
	faults := j.w.Cluster.Faults
	return slices.Contains(k.losses, c.UID) || k.unlisted && (c.GroupKind == faults.Unlistable || c.Group != "" && c.Group == faults.Undiscovered)
}
