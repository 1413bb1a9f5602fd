package sim

import (
	"slices"
	"strings"

	"unwind/engine/model"
)

// SkipReconcile is the annotation that, set to "true", makes Argo CD leave an Application alone.
const SkipReconcile = "argocd.argoproj.io/skip-reconcile"

// ArgoCD is a model of Argo CD that moves only when told to, and never prunes.
type ArgoCD struct {
	Troubles

	git     *Git
	cluster *Cluster
	// reached has each commit that was the newest at a time when the repo-server read Git.
	reached []*commit
}

// Troubles are what keeps Argo CD from doing its work, while unwind can do its own.
type Troubles struct {
	// RepoServerDown makes every comparison fail.
	RepoServerDown bool
	// Rejects names objects that cannot be applied. A sync that has to apply one fails.
	Rejects string
	// Slow names an Application whose syncs start, and apply nothing yet.
	Slow string
}

// markedBy gives the app that an object's tracking names, and whether it names the object too.
func (o *Object) markedBy() (app string, itself bool) {
	app, _, _ = strings.Cut(o.Tracking, ":")
	return app, app != "" && o.Tracking == trackingID(app, o.Ref)
}

func trackingID(app string, ref model.Ref) string {
	return app + ":" + ref.Group + "/" + ref.Kind + ":" + ref.Namespace + "/" + ref.Name
}

func (a *ArgoCD) render(t target) ([]Manifest, bool) {
	manifests, ok := t.at.read(t.spec.Path)
	if !ok || a.git.Down || a.RepoServerDown {
		return nil, false
	}
	if len(a.reached) == 0 || a.reached[len(a.reached)-1] != a.git.head {
		a.reached = append(a.reached, a.git.head)
	}
	hidden := func(m Manifest) bool { return m.OnlyOn != "" && m.OnlyOn != a.cluster.Version }
	if slices.ContainsFunc(manifests, hidden) {
		manifests = slices.DeleteFunc(slices.Clone(manifests), hidden)
	}
	return manifests, true
}

// latest is what an Application's spec asks for now.
func (a *ArgoCD) latest(application *Object) target {
	if pinned := application.App.Revision; pinned != "" {
		return target{a.git.commits[pinned], application.App}
	}
	return target{a.git.head, application.App}
}

func (o *Object) isReconciled() bool { return o.annotation(SkipReconcile) != "true" }

// Refresh compares an Application with Git, and applies nothing.
func (a *ArgoCD) Refresh(application *Object) {
	if application.isReconciled() {
		a.compare(application, a.latest(application), application.status)
	}
}

// compare writes a status. If the app cannot be rendered, nothing seems wanted,
// so every object with its mark requires pruning.
func (a *ArgoCD) compare(application *Object, with target, status appStatus) {
	a.write(application, a.compared(application, with, status))
}

func (a *ArgoCD) compared(application *Object, with target, status appStatus) appStatus {
	manifests, ok := a.render(with)
	status.compared, status.failed, status.resources, status.reconciledAt = with, !ok, nil, *a.cluster.now
	list := func(r resource) {
		if !slices.ContainsFunc(status.resources, func(listed resource) bool { return listed.ref == r.ref }) {
			status.resources = append(status.resources, r)
		}
	}
	for _, m := range manifests {
		ref := m.refIn(with.spec.Namespace)
		list(resource{ref: ref, inSync: a.isApplied(m, ref, application)})
	}
	for _, o := range a.cluster.objects {
		if strings.HasPrefix(o.Tracking, application.Name) && len(o.Owners) == 0 && o.Tracking == trackingID(application.Name, o.Ref) {
			list(resource{ref: o.Ref, requiresPruning: true})
		}
	}
	return status
}

func (a *ArgoCD) write(application *Object, status appStatus) {
	if !status.equal(&application.status) {
		a.cluster.Edit(application, func(o *Object) { o.status = status })
	}
}

// Sync is a person's sync of an Application. For a set, it generates the Applications.
func (a *ArgoCD) Sync(application *Object) {
	if application.GroupKind == model.KindApplicationSet {
		a.generate(application)
	} else {
		a.syncTo(application, a.latest(application))
	}
}

// SelfHeal applies the commit that an Application last compared, however old.
func (a *ArgoCD) SelfHeal(application *Object) {
	if at := application.status.compared.at; at != nil {
		a.syncTo(application, target{at, application.App})
	}
}

// reconcile is what the controller does by itself: it finishes a running sync,
// compares, and starts an automated sync unless that would only prune.
func (a *ArgoCD) reconcile(application *Object) {
	if application.status.phase == phaseRunning {
		a.syncTo(application, application.status.operation)
	}
	a.Refresh(application)
	if !application.App.Manual && application.status.hasMoreToDoThanPrune() {
		a.Sync(application)
	}
}

// syncTo starts a sync, or carries on with the one that is running.
func (a *ArgoCD) syncTo(application *Object, to target) {
	if application.terminating() || !application.isReconciled() {
		return
	}
	status := application.status
	running := status.phase == phaseRunning
	if running {
		to = status.operation
	}
	manifests, ok := a.render(to)
	switch {
	case !running && (!ok || !a.windowsAllow(application)):
	case a.Slow == application.Name:
		status.operation, status.phase = to, phaseRunning
	case ok && a.applyAll(manifests, to.spec, application):
		status.operation, status.phase, status.synced = to, phaseSucceeded, to
		status = a.compared(application, to, status)
		status.tasks = status.resources
		a.write(application, status)
		return
	default:
		status.operation, status.phase = to, phaseFailed
	}
	a.compare(application, to, status)
}

// applyAll applies what it can, and reports whether nothing was rejected.
func (a *ArgoCD) applyAll(manifests []Manifest, spec *AppSpec, by *Object) bool {
	succeeded := true
	for _, m := range manifests {
		ref := m.refIn(spec.Namespace)
		switch o := a.cluster.Get(ref); {
		case !spec.permits(ref) || a.isApplied(m, ref, by):
		case m.Name == a.Rejects:
			succeeded = false
		case o == nil:
			a.cluster.create(&Object{Manifest: m, Ref: ref, Tracking: trackingFor(ref, by), Manager: "argocd-controller"})
		case !o.terminating():
			a.cluster.Edit(o, func(o *Object) { o.Manifest, o.Tracking = m, trackingFor(ref, by) })
		}
	}
	return succeeded
}

func (a *ArgoCD) isApplied(m Manifest, ref model.Ref, by *Object) bool {
	o := a.cluster.Get(ref)
	return o != nil && o.Tracking == trackingFor(ref, by) && o.App == m.App && o.Body == m.Body && o.reference == m.reference &&
		slices.Equal(o.Annotations, m.Annotations) && slices.Equal(o.Uses, m.Uses) && slices.Equal(o.Finalizers, m.Finalizers)
}

// trackingFor gives the mark that an Application puts on an object. A CRD gets none.
func trackingFor(ref model.Ref, application *Object) string {
	if ref.GroupKind == model.KindCRD {
		return ""
	}
	return trackingID(application.Name, ref)
}

// SyncAll brings the cluster up to Git's head. An Application that is synced by hand is only compared.
func (a *ArgoCD) SyncAll() {
	a.Finalize()
	done := map[*Object]bool{}
	for more := true; more; {
		more = false
		for _, o := range a.cluster.objects {
			if o.App == nil || done[o] || a.cluster.Get(o.Ref) != o {
				continue
			}
			done[o], more = true, true
			if o.GroupKind == model.KindApplicationSet {
				a.generate(o)
			} else {
				a.reconcile(o)
			}
		}
	}
	a.cluster.Reconcile()
}

// Finalize runs the cascade of each terminating Application that has the finalizer.
func (a *ArgoCD) Finalize() {
	for _, application := range a.cluster.objects {
		if !application.terminating() || !slices.Contains(application.Finalizers, Cascade) || a.cluster.Get(application.Ref) != application {
			continue
		}
		if !application.isReconciled() {
			continue
		}
		if application.isSet() && !application.App.deletesApps() {
			a.cluster.orphanDependents(application)
		}
		doomed := a.cascadeOf(application)
		for _, o := range doomed {
			if !o.terminating() {
				a.cluster.Delete(o)
			}
		}
		if len(doomed) == 0 {
			a.cluster.Edit(application, func(o *Object) { o.Finalizers = without(o.Finalizers, Cascade) })
		}
	}
}

// cascadeOf gives what Argo CD would delete for an Application. It takes copied marks too.
func (a *ArgoCD) cascadeOf(application *Object) (doomed []*Object) {
	for _, o := range a.cluster.objects {
		app, _ := o.markedBy()
		spared := o.annotation(helmPolicy) == "keep" || strings.Contains(o.annotation(syncOptions), "Delete=false")
		if app == application.Name && o != application && len(o.Owners) == 0 && !spared && application.App.permits(o.Ref) {
			doomed = append(doomed, o)
		}
	}
	return doomed
}
