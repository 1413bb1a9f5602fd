package sim

import (
	"slices"

	"unwind/engine/model"
)

// newReferringObject gives an object that refers to another, or that another may refer to.
func (h *history) newReferringObject(name string) Manifest {
	target := pick(h, objectNames[:2]...)
	return pick(h,
		Deployment(name).referring(model.KindSecret, target), Deployment(name).referring(kindPriorityClass, target),
		Of(model.KindIngress, name).referring(model.KindService, target), Of(model.KindIngress, name).referring(model.KindSecret, target),
		Of(KindWidget, name).referring(model.KindSecret, target),
		Of(model.KindSecret, target), Of(kindSealedSecret, target), Of(kindPriorityClass, target), Of(model.KindService, target),
	)
}

// addUserAndTarget commits an object together with what it refers to, or with what makes that.
func (h *history) addUserAndTarget() {
	user, path := h.newReferringObject(pick(h, objectNames...)), pick(h, h.Git.head.paths()...)
	manifests := with(h.dir(path), user)
	if r := user.reference; r.kind == model.KindSecret && h.oneIn(2) {
		manifests = with(manifests, Of(kindSealedSecret, r.name))
	} else if r.name != "" {
		manifests = with(manifests, Of(r.kind, r.name))
	}
	h.commit("adds an object and what it refers to", Dirs{path: manifests})
}

// replaceWorkload renames a Deployment, and the new one may never become ready.
func (h *history) replaceWorkload() {
	h.Cluster.badImages = h.oneIn(2)
	h.tell("new Deployments crash: %t", h.Cluster.badImages)
	h.edit("replaces", func(m Manifest) bool { return m.GroupKind == model.KindDeployment }, func(m placed, dirs Dirs) {
		m.Name = pick(h, objectNames...) + "2"
		dirs[m.path] = with(dirs[m.path], m.Manifest)
	})
}

// whyItIsInUse names something that stays, and refers to an object or to a dependent that goes with it.
func (j *oracle) whyItIsInUse(o *Object, casualties []casualty) string {
	k := j.of(o.UID)
	// A person who was told that the users cannot be listed has accepted whichever there are.
	if k.approved[model.ReasonInUse] && j.w.Cluster.Faults != (Faults{}) {
		return ""
	}
	goes := func(ref model.Ref) bool {
		return ref == o.Ref || slices.ContainsFunc(casualties, func(c casualty) bool { return c.Ref == ref })
	}
	for _, c := range append([]casualty{{Object: o, collected: true}}, casualties...) {
		if !c.collected || c.Object != o && (o.App != nil || j.accepts(k.consent, c)) {
			continue
		}
		for _, user := range j.usersOf(c.Ref) {
			// An approval outlasts owned users, which come and go.
			live := j.w.Cluster.Get(user)
			accepted := slices.Contains(k.broken, user.String()) || k.approved[model.ReasonInUse] && live != nil && len(live.Owners) > 0
			if !goes(user) && !accepted && !slices.Contains(j.of(c.UID).broken, user.String()) {
				return user.String() + " stays and uses " + c.Ref.String()
			}
		}
	}
	return ""
}

// usersOf gives what refers to an object and is declared in Git, or is live and none of Git's doing.
func (j *oracle) usersOf(target model.Ref) (users []model.Ref) {
	for _, user := range j.w.Cluster.objects {
		// A Widget is read by the API conventions, and so only as Git declares it.
		if user.GroupKind != KindWidget && user.refersTo(user.Ref.Namespace, target) && !user.terminating() &&
			(j.declarer(user) != "" || len(user.Owners) == 0 && !j.of(user.UID).ours) {
			users = append(users, user.Ref)
		}
	}
	for ref, declarations := range j.declared {
		refers := func(d declaration) bool {
			return d.app.current && d.OnlyOn == "" && d.app.spec.permits(ref) && j.established(d.app) && d.refersTo(ref.Namespace, target)
		}
		if slices.ContainsFunc(declarations, refers) {
			users = append(users, ref)
		}
	}
	slices.SortFunc(users, model.Ref.Compare)
	return users
}

// whyItMustServeOn names a Deployment that is not ready, and that the change which dropped a ready one added to its app.
func (j *oracle) whyItMustServeOn(o *Object) string {
	k, p := j.of(o.UID), j.past[o.Ref]
	if o.health != ready || !k.owed || k.approved[model.ReasonReplacement] || k.approved[model.ReasonOrphan] || len(p.declarers) != 1 || !p.leftClearly || p.withApp {
		return ""
	}
	app := j.apps[p.last[0].app.name]
	if app == nil {
		return ""
	}
	for _, m := range app.manifests {
		ref := m.refIn(app.spec.Namespace)
		if m.GroupKind != model.KindDeployment || m.OnlyOn != "" || !app.spec.permits(ref) || j.past[ref].everLeft || !j.past[ref].arrived.Equal(p.left) {
			continue
		}
		if successor := j.w.Cluster.Get(ref); successor == nil || successor.health != ready {
			return "it is in service, and its replacement " + ref.String() + " is not ready"
		}
	}
	return ""
}
