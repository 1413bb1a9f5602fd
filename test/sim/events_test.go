package sim

import (
	"slices"
	"time"

	"unwind/engine/model"
)

// events lists what can happen, each with its weight.
var events = []struct {
	weight int
	happen func(*history)
}{
	{5, (*history).addObject}, {10, (*history).removeObject}, {5, (*history).moveObject}, {3, (*history).renameObject},
	{3, (*history).reprotectObject}, {3, (*history).addApp}, {8, (*history).removeApp}, {3, (*history).renameApp},
	{3, (*history).changeApp}, {4, (*history).spoilDirectory}, {2, (*history).repairGit}, {4, (*history).revert}, {2, (*history).rewind},
	{6, (*history).argoMoves}, {6, (*history).strangerActs}, {3, (*history).objectVanishes}, {1, (*history).upgrade},
	{6, (*history).toggleFault}, {5, (*history).race}, {3, (*history).restart}, {5, (*history).approveSome}, {1, (*history).togglePause},
	{8, (*history).wait}, {8, (*history).troubleArgoCD}, {2, (*history).endArgoCDsTroubles}, {5, (*history).editAndRemove},
	{10, (*history).changeFleet}, {3, (*history).changeSet}, {5, (*history).approveLater}, {2, (*history).diskFills},
	{5, (*history).addUserAndTarget}, {5, (*history).replaceWorkload},
}

func (h *history) begin(seed uint32) {
	h.seed(seed)
	dirs := h.firstCommit()
	h.World = New(dirs)
	h.judge, h.Cluster.runsPods = newOracle(h.World), true
	h.Unwind.Lazy = h.oneIn(4)
	h.Unwind.Rules.Safety.Grace = pick(h, 0, 0, Grace)
	h.Unwind.Rules.Safety.MaxObjects = pick(h, 4, 200, 200, 200)
	h.Unwind.Rules.Safety.BudgetPerProject = h.oneIn(2)
	h.tell("lazy reads: %t; %+v\nGit starts as %v", h.Unwind.Lazy, h.Unwind.Rules.Safety, dirs)
	if h.oneIn(2) {
		h.tell("the Widget CRD is installed by hand")
		h.Cluster.Create(WidgetCRD())
	}
	h.Argo.SyncAll()
	h.syncByHand()
	h.poll()
}

// happen plays one event, after which Argo CD and unwind may or may not react.
func (h *history) happen(seed uint32) {
	h.seed(seed)
	h.Now = h.Now.Add(time.Millisecond)
	total := 0
	for _, e := range events {
		total += e.weight
	}
	for i, at := 0, h.random.IntN(total); at >= 0; i++ {
		if at -= events[i].weight; at < 0 {
			events[i].happen(h)
		}
	}
	if h.oneIn(2) {
		h.tell("Argo CD syncs everything")
		h.Argo.SyncAll()
	}
	switch h.random.IntN(6) {
	case 0, 1:
		h.poll()
		h.drain()
	case 2:
		h.poll()
		h.act(nil, false)
	case 3:
		h.plan()
		h.act(nil, false)
	}
}

func (h *history) liveObject(test func(*Object) bool) *Object {
	return pick(h, slices.DeleteFunc(slices.Clone(h.Cluster.objects), func(o *Object) bool {
		return o.terminating() || o.GroupKind == model.KindAppProject || o.Name == "root" || o.Name == "kube-root-ca.crt" || !test(o)
	})...)
}

func (h *history) strangerActs() {
	if o := h.liveObject(func(o *Object) bool { return o.GroupKind != model.KindPod }); o != nil {
		h.meddleWith(o, true)
	}
}

// meddleWith lets someone else touch an object. No precondition can notice a new dependent.
func (h *history) meddleWith(o *Object, mayAddDependents bool) {
	foreign := h.newObject()
	if foreign.Ref().Namespace != "" {
		foreign = foreign.In(pick(h, "web", "db"))
	}
	switch choice := h.random.IntN(8); {
	case choice == 0 && o.GroupKind != model.KindNamespace && o.GroupKind != model.KindCRD && len(o.Finalizers) == 0:
		h.tell("someone replaces %s", o.Ref)
		h.judge.tainted[o.Ref] = true
		h.Cluster.Delete(o)
		h.Cluster.create(&Object{Manifest: o.Manifest, Ref: o.Ref})
	case choice == 1 && o.Release == "":
		h.tell("Helm adopts %s", o.Ref)
		h.judge.claim(o)
		h.Cluster.Edit(o, func(o *Object) { o.Release = "stranger" })
	case choice == 2 && o.GroupKind != model.KindCRD:
		h.tell("an Application outside the tree adopts %s", o.Ref)
		h.judge.tainted[o.Ref] = true
		h.Cluster.Edit(o, func(o *Object) { o.Tracking = trackingID("stranger", o.Ref) })
	case choice == 3:
		h.tell("someone sets Prune=false on the live %s", o.Ref)
		h.Cluster.Edit(o, func(o *Object) { o.Manifest = o.Options("Prune=false") })
	case choice == 4 && mayAddDependents && o.App == nil && o.Ref.Namespace != "":
		h.relate(o, foreign)
	case choice == 5 && mayAddDependents && o.App == nil && foreign.GroupKind != model.KindCRD:
		h.tell("an operator copies the tracking of %s to a new %v", o.Ref, foreign)
		if foreign.Ref() != o.Ref && o.Tracking == trackingID(firstOf(o.markedBy()), o.Ref) {
			h.Cluster.create(&Object{Manifest: foreign, Ref: foreign.Ref(), Tracking: o.Tracking})
		}
	case mayAddDependents || len(foreign.Uses) == 0 && foreign.reference.name == "" && foreign.GroupKind != kindSealedSecret:
		h.tell("someone creates %v", foreign)
		h.Cluster.Create(foreign)
	}
}

func firstOf(s string, _ bool) string { return s }

// relate gives an object a new dependent, or makes it the dependent of a neighbour.
func (h *history) relate(o *Object, foreign Manifest) {
	if foreign.Ref().Namespace != "" && h.oneIn(2) {
		h.tell("%s gets the dependent %v", o.Ref, foreign.In(o.Ref.Namespace))
		h.Cluster.Create(foreign.In(o.Ref.Namespace), o.AsOwner())
		return
	}
	owner := h.liveObject(func(other *Object) bool {
		return other != o && other.Ref.Namespace == o.Ref.Namespace && other.GroupKind != model.KindPod && other.App == nil
	})
	if owner != nil && !o.ownedBy(owner) {
		reference := owner.AsOwner()
		reference.Controller = len(o.Owners) == 0 && h.oneIn(2)
		h.tell("%s becomes an owner of %s (controller: %t)", owner.Ref, o.Ref, reference.Controller)
		h.Cluster.Edit(o, func(o *Object) { o.Owners = append(slices.Clip(o.Owners), reference) })
	}
}

func (h *history) objectVanishes() {
	o := h.liveObject(func(*Object) bool { return true })
	switch {
	case o == nil:
	case h.oneIn(4):
		h.tell("every Application vanishes, with no cascade")
		h.judge.proofless = true
		for ; o != nil; o = h.liveObject(func(o *Object) bool { return o.App != nil }) {
			if o.App != nil {
				h.Cluster.Edit(o, func(o *Object) { o.Finalizers = nil })
				h.Cluster.Delete(o)
			}
		}
	default:
		h.tell("someone deletes %s", o.Ref)
		h.judge.proofless = h.judge.proofless || o.App != nil
		h.Cluster.Delete(o)
	}
}

func (h *history) upgrade() {
	h.tell("Kubernetes is upgraded")
	h.Cluster.Version, h.judge.proofless = "v2", true
}

func (h *history) toggleFault() {
	c := h.Cluster
	switch choice := h.random.IntN(6); {
	case h.Git.Down || c.Faults != Faults{} || h.flaky:
		h.Git.Down, c.Faults, h.flaky = false, Faults{}, false
	case choice == 5:
		h.flaky = true
	case choice == 0:
		h.Git.Down = true
	case choice == 1:
		c.Down = true
	case choice == 2:
		c.Undiscovered = pick(h, KindWidget.Group, model.KindDeployment.Group)
	case choice == 3:
		c.Unlistable = pick(h, model.KindConfigMap, model.KindDeployment, model.KindPod, model.KindPVC, model.KindApplication, KindWidget)
	default:
		c.Sticky = !c.Sticky
	}
	h.tell("Git down: %t; writes fail: %t; finalizers stick: %t; cluster: %+v", h.Git.Down, h.flaky, c.Sticky, c.Faults)
}

// race changes the cluster between a plan and its DELETEs.
func (h *history) race() {
	h.removeObject()
	h.Argo.SyncAll()
	h.poll()
	h.plan()
	h.act(func(steps []model.Step) {
		if o := h.Cluster.Get(pick(h, steps...).Ref); o != nil && !o.terminating() && o.App == nil {
			h.tell("between the plan and its steps:")
			h.meddleWith(o, false)
		}
	}, false)
}

func (h *history) restart() {
	h.plan()
	h.act(nil, true)
	h.tell("unwind is killed")
	if h.oneIn(2) {
		h.revert()
	}
	if h.oneIn(8) {
		h.tell("its store is lost")
		h.Unwind.Inventory, h.deleted, h.read = model.NewInventory(), nil, nil
		h.judge = newOracle(h.World)
	}
	h.tell("unwind starts, and polls Git")
	h.Unwind.Restart()
	h.judge.poll()
}

// diskFills lets unwind try to go on with a removal while it can store nothing.
func (h *history) diskFills() {
	h.plan()
	h.tell("the disk fills")
	h.Unwind.diskFull = true
	h.act(nil, false)
	h.tell("space is freed")
	h.Unwind.diskFull, h.Now = false, h.Now.Add(time.Second)
	h.plan()
}

func (h *history) togglePause() {
	if h.Unwind.Inventory.Paused == nil {
		h.tell("a person pauses unwind")
		h.Unwind.Commit(&model.Changes{Pause: &model.Act{By: "tester", At: h.Now}})
	} else {
		h.tell("a person resumes unwind")
		h.Unwind.Commit(&model.Changes{Resume: true})
	}
}

func (h *history) wait() {
	d := pick(h, time.Minute, Grace, Grace, 2*time.Hour)
	h.tell("%s pass", d)
	h.Now = h.Now.Add(d)
	h.poll()
}
