package sim

import (
	"slices"

	"unwind/engine/model"
)

// whyArgoCDWouldNot says why Argo CD, with pruning and the cascade switched on, would
// not be deleting an object now. It goes by Argo CD's true state, not by the status it writes.
func (j *oracle) whyArgoCDWouldNot(o *Object) string {
	k := j.of(o.UID)
	// Only an app's removal reaches further up, so the depth of the tree bounds this.
	for range len(appNames) + 2 {
		application := j.manager(o)
		if application == nil || application.terminating() || application.status.compared.at == nil {
			return ""
		}
		if !j.w.Argo.windowsAllow(application) && !k.approved[model.ReasonSyncWindow] {
			return "no sync window lets " + application.Name + " sync"
		}
		// An Application that is going still prunes for as long as it is there.
		if why := j.whyItWouldNotPrune(application, o); why == "" || j.stays(application) {
			return why
		}
		o = application
	}
	return ""
}

// manager gives the live Application whose prune or cascade would take an object.
func (j *oracle) manager(o *Object) *Object {
	name, itself := o.markedBy()
	if p := j.past[o.Ref]; o.GroupKind == model.KindCRD && p != nil && len(p.last) == 1 && p.last[0].app.parent != nil {
		name, itself = p.last[0].app.name, true
	}
	if !itself {
		return nil
	}
	return j.w.Cluster.Get(App(name).Ref())
}

// stays reports whether an Application is declared, or is none of Git's doing.
func (j *oracle) stays(application *Object) bool {
	return len(j.declared[application.Ref]) > 0 || !j.of(application.UID).ours
}

func (j *oracle) whyItWouldNotPrune(application, o *Object) string {
	status := &application.status
	wants := func(t target) bool {
		manifests, _ := t.at.read(t.spec.Path)
		return slices.ContainsFunc(manifests, func(m Manifest) bool { return m.refIn(t.spec.Namespace) == o.Ref && m.OnlyOn == "" })
	}
	switch {
	case !application.isReconciled():
		return application.Name + " is not being reconciled"
	case status.failed:
		return application.Name + " could not be compared"
	case wants(status.compared):
		return application.Name + " still wants it"
	case status.phase == phaseRunning:
		return "a sync of " + application.Name + " is running"
	case status.synced.at != nil && !wants(status.synced):
		return ""
	case status.hasMoreToDoThanPrune():
		return application.Name + " has not synced the removal, and has more to do than prune"
	case application.App.Manual && o.GroupKind != model.KindCRD && len(o.Owners) == 0:
		return "nobody has synced " + application.Name
	}
	return ""
}

// ownerThatStays gives an owner because of which Argo CD would never delete an object that it tracks.
func (j *oracle) ownerThatStays(o *Object) *Object {
	for _, r := range o.Owners {
		owner := j.w.Cluster.byUID(r.UID)
		if _, tracked := o.markedBy(); tracked && !r.Controller && j.ownerStays(owner) {
			return owner
		}
	}
	return nil
}

func waitsForArgoCD(reason model.Reason) bool {
	return reason == model.ReasonArgoBehind || reason == model.ReasonSyncWindow
}

// hasNobodyToAgree reports whether the source has dropped an object that has the mark of an Application which does not exist.
func (j *oracle) hasNobodyToAgree(o *Object) bool {
	marker, _ := o.markedBy()
	p := j.past[o.Ref]
	return p != nil && !p.left.IsZero() && slices.ContainsFunc(p.last, func(d declaration) bool { return d.app.parent == nil }) &&
		marker != "" && j.w.Cluster.Get(App(marker).Ref()) == nil
}

// argoCDIsAtRest reports whether every Application is up to date with Git, and wants
// nothing that has left it. Then there is nothing left to wait for.
func (j *oracle) argoCDIsAtRest() bool {
	if j.w.Cluster.Get(RootApp().Ref()) == nil {
		return false // Nothing brings it back, or what it synced.
	}
	for _, o := range j.w.Cluster.objects {
		if j.hasNobodyToAgree(o) {
			return false
		}
		if o.GroupKind != model.KindApplication || o.terminating() {
			continue
		}
		unwanted := func(r resource) bool { return !r.requiresPruning && len(j.declared[r.ref]) == 0 }
		declared := j.declared[o.Ref]
		behind := len(declared) > 0 && declared[0].App != o.App && len(o.Owners) == 0
		if behind || o.status.failed || o.status.hasMoreToDoThanPrune() || slices.ContainsFunc(o.status.resources, unwanted) && (j.stays(o) || j.excused(o, 0)) {
			return false
		}
	}
	return true
}
