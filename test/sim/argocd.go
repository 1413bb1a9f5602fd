package sim

import (
	"slices"
	"strings"

	"unwind/engine/model"
)

// TenantProject may deploy only to namespace TenantNamespace.
const (
	TenantProject   = "tenant"
	TenantNamespace = "team"
)

func (s *AppSpec) permits(ref model.Ref) bool {
	return s.Project != TenantProject || ref.Namespace == TenantNamespace
}

// ArgoCD is a model of Argo CD that moves only when told to, and never prunes.
type ArgoCD struct {
	git     *Git
	cluster *Cluster
}

// appStatus is an Application's status. Without a comparison it is empty.
type appStatus struct {
	compared, synced *commit
	failed           bool
	resources        []model.AppResource
}

func (s appStatus) fill(app *model.LiveApp) {
	app.Resources = s.resources
	if s.synced != nil {
		app.Synced = []string{s.synced.id}
	}
	switch {
	case s.failed:
		app.SyncStatus = "Unknown"
	case s.compared != nil:
		app.SyncStatus, app.Compared = "OutOfSync", []string{s.compared.id}
	}
}

// markedBy gives the app that an object's tracking names, and whether it names the object too.
func (o *Object) markedBy() (app string, itself bool) {
	app, _, _ = strings.Cut(o.Tracking, ":")
	return app, app != "" && o.Tracking == trackingID(app, o.Ref)
}

func trackingID(app string, ref model.Ref) string {
	return app + ":" + ref.Group + "/" + ref.Kind + ":" + ref.Namespace + "/" + ref.Name
}

func (a *ArgoCD) render(application *Object, at *commit) ([]Manifest, bool) {
	manifests, ok := at.read(application.App.Path)
	hidden := func(m Manifest) bool { return m.OnlyOn != "" && m.OnlyOn != a.cluster.Version }
	if slices.ContainsFunc(manifests, hidden) {
		manifests = slices.DeleteFunc(slices.Clone(manifests), hidden)
	}
	return manifests, ok && !a.git.Down
}

// Refresh compares an Application with Git's head, and applies nothing.
func (a *ArgoCD) Refresh(application *Object) {
	a.compare(application, a.git.head, application.status.synced)
}

func (a *ArgoCD) compare(application *Object, at, synced *commit) {
	manifests, ok := a.render(application, at)
	status := appStatus{compared: at, synced: synced, failed: !ok}
	list := func(ref model.Ref, wanted bool) {
		ref.Cluster = ""
		if !slices.ContainsFunc(status.resources, func(r model.AppResource) bool { return r.Ref == ref }) {
			status.resources = append(status.resources, model.AppResource{Ref: ref, Wanted: wanted, Prunable: ok && !wanted})
		}
	}
	for _, m := range manifests {
		if ok {
			list(m.refIn(application.App.Namespace), true)
		}
	}
	for _, o := range a.cluster.objects {
		if strings.HasPrefix(o.Tracking, application.Name) && len(o.Owners) == 0 && o.Tracking == trackingID(application.Name, o.Ref) {
			list(o.Ref, false)
		}
	}
	old := application.status
	if old.compared != at || old.synced != synced || old.failed != status.failed || !slices.Equal(old.resources, status.resources) {
		a.cluster.Edit(application, func(o *Object) { o.status = status })
	}
}

// Sync applies Git's head for an Application, or generates a set's Applications.
func (a *ArgoCD) Sync(application *Object) {
	if application.GroupKind == model.KindApplicationSet {
		a.generate(application)
	} else {
		a.syncTo(application, a.git.head)
	}
}

// SelfHeal applies the commit that an Application last compared, however old.
func (a *ArgoCD) SelfHeal(application *Object) {
	if at := application.status.compared; at != nil {
		a.syncTo(application, at)
	}
}

func (a *ArgoCD) syncTo(application *Object, at *commit) {
	if application.terminating() {
		return
	}
	spec, synced := application.App, application.status.synced
	if manifests, ok := a.render(application, at); ok {
		synced = at
		for _, m := range manifests {
			if ref := m.refIn(spec.Namespace); spec.permits(ref) {
				a.apply(m, ref, trackingID(application.Name, ref))
			}
		}
	}
	a.compare(application, at, synced)
}

func (a *ArgoCD) apply(m Manifest, ref model.Ref, tracking string) {
	if m.GroupKind == model.KindCRD {
		tracking = ""
	}
	switch o := a.cluster.Get(ref); {
	case o == nil:
		a.cluster.create(&Object{Manifest: m, Ref: ref, Tracking: tracking, Manager: "argocd-controller"})
	case o.terminating():
	case o.Tracking != tracking || o.App != m.App || o.Body != m.Body ||
		!slices.Equal(o.Annotations, m.Annotations) || !slices.Equal(o.Uses, m.Uses) || !slices.Equal(o.Finalizers, m.Finalizers):
		a.cluster.Edit(o, func(o *Object) { o.Manifest, o.Tracking = m, tracking })
	}
}

func generatedBy(set Manifest, at *commit) (applications []Manifest) {
	for _, path := range at.paths() {
		if strings.HasPrefix(path, set.App.Path) {
			applications = append(applications, App(path).To(set.App.Namespace))
		}
	}
	return applications
}

func (a *ArgoCD) generate(set *Object) {
	if set.terminating() || a.git.Down {
		return
	}
	for _, m := range generatedBy(set.Manifest, a.git.head) {
		if o := a.cluster.Get(m.Ref()); o == nil {
			a.cluster.Create(m, set.AsOwner())
		} else if len(o.Owners) == 0 {
			a.cluster.Edit(o, func(o *Object) { o.Owners = []model.Owner{set.AsOwner()} })
		}
	}
	for _, o := range a.cluster.objects {
		if o.GroupKind == model.KindApplication && o.ownedBy(set) && a.git.head.dirs[o.App.Path] == nil && !o.terminating() {
			a.cluster.Delete(o)
		}
	}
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
			if o.App.Manual {
				a.Refresh(o)
			} else {
				a.Sync(o)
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
