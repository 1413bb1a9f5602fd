package sim

import (
	"slices"

	"unwind/engine/model"
)

// generated gives the Applications of a set: those that it should have, and those that
// it has. One that was seen to be both, and is no longer generated, has left Git.
func (j *oracle) generated(set Manifest) []Manifest {
	before := j.sets[set.Name]
	j.sets[set.Name], j.lastRead[set.Name] = set, j.w.Git.head
	applications := generatedBy(set, j.w.Git.head)
	for _, m := range applications {
		j.reachedBefore[m.Name] = len(j.w.Argo.reached)
		// An app that is back, and has no Application yet, must be confirmed anew. Until then it can leave orphans.
		j.proofless = j.proofless || j.confirmed[m.Name] && !j.w.Cluster.owns(set, j.w.Cluster.Get(m.Ref()))
	}
	for _, o := range j.w.Cluster.objects {
		p := j.past[o.Ref]
		if o.GroupKind == model.KindApplication && p != nil && !p.left.IsZero() && generates(set, j.w.Git.head, o.Name) {
			j.confirmed[o.Name] = false
		}
		switch {
		case o.GroupKind != model.KindApplication || !j.w.Cluster.owns(set, o):
		case o.App.Revision != "" && (p == nil || p.left.IsZero()):
			// It is no longer what the template gives, so the template proves nothing about it.
			j.confirmed[o.Name], applications = false, append(applications, o.Manifest)
		case set.isEvaluatedSet() && generates(set, j.w.Git.head, o.Name) && o.App.Namespace == set.App.Namespace:
			j.confirmed[o.Name], j.confirmedIn[o.Name] = true, o.App.Namespace
		case generates(set, j.w.Git.head, o.Name) && (set.App.policy == "create-only" || j.w.Cluster.Get(set.Ref()).App.policy == "create-only" || !j.confirmed[o.Name]):
			// Nothing will bring it up to the template, so it is the app that it is.
			applications, j.proofless = slices.Insert(applications, 0, o.Manifest), true
		case j.confirmed[o.Name] && p.left.IsZero() && !generates(set, j.w.Git.head, o.Name) &&
			o.App.Namespace != j.confirmedIn[o.Name] && o.App.Namespace != before.App.Namespace:
			// The template changed it and dropped it between two reads, so nobody saw the set generate it as it is.
			j.confirmed[o.Name], applications, j.proofless = false, append(applications, o.Manifest), true
		case !j.confirmed[o.Name]:
			applications = append(applications, o.Manifest)
		}
	}
	return applications
}

// owns reports whether the present incarnation of a set owns an Application.
func (c *Cluster) owns(set Manifest, application *Object) bool {
	live := c.Get(set.Ref())
	return live != nil && application != nil && application.ownedBy(live)
}

// departure is a generated app that is no longer declared.
type departure struct {
	app string
	// then is its set as it was declared with the app, and now as it was last read.
	then, now Manifest
	setStays  bool
}

// departureOf gives the generated app that an object is, or left Git with, or nil.
func (j *oracle) departureOf(o *Object) *departure {
	p := j.past[o.Ref]
	if p == nil || len(p.declarers) != 1 || len(p.last) == 0 {
		return nil
	}
	by := p.last[0].app
	d := &departure{app: o.Name, then: by.self}
	if !by.self.isSet() && by.parent != nil && p.withApp {
		d.app, d.then = by.name, by.parent.self
	}
	if !d.then.isEvaluatedSet() || j.apps[d.app] != nil {
		return nil
	}
	d.now, d.setStays = j.sets[d.then.Name], j.apps[d.then.Name] != nil
	return d
}

// always reports whether an unmarked set passed a test both then and now.
func (d *departure) always(test func(set Manifest) bool) bool {
	return d.then.annotation(pruneMark) == "" && d.now.annotation(pruneMark) == "" && test(d.then) && test(d.now)
}

func (j *oracle) whyItsSetKeepsIt(o *Object) string {
	d := j.departureOf(o)
	switch {
	case d == nil || j.of(o.UID).approved[model.ReasonOrphan]:
	case o.Name != d.app && d.always(func(set Manifest) bool { return set.App.Preserve }):
		return "its set preserves resources"
	case !d.setStays && j.past[o.Ref].left.Equal(j.past[d.then.Ref()].left) && generates(d.now, j.lastRead[d.now.Name], d.app) && d.always(sparesApps):
		return "its set leaves its apps behind"
	}
	return ""
}

func sparesApps(set Manifest) bool {
	return !set.App.deletesApps() && slices.Contains(set.Finalizers, Cascade)
}

// whyItsSetMakesItWait covers an app that has left a set which stays.
func (j *oracle) whyItsSetMakesItWait(o *Object) string {
	d, k := j.departureOf(o), j.of(o.UID)
	if d == nil || !d.setStays || k.approved[model.ReasonOrphan] {
		return ""
	}
	set, application := j.w.Cluster.Get(d.now.Ref()), j.w.Cluster.Get(App(d.app).Ref())
	switch {
	case !j.w.Cluster.owns(d.now, application) || application.terminating():
	case len(k.approved) == 0 && d.always(func(set Manifest) bool { return !set.App.deletesApps() }):
		return "its set deletes no app, and nobody has confirmed it"
	case k.overridesArgoCD:
	case set.App.generator == listGenerator && generates(set.Manifest, j.w.Git.head, d.app):
		return "the live set still generates " + d.app
	case set.App.deletesApps() && d.now.App.deletesApps():
		return "the set's controller may delete " + d.app + ", and has not"
	case d.then.App.generator == directoryGenerator && d.now.App.generator == directoryGenerator && !slices.ContainsFunc(j.w.Argo.reached[j.reachedBefore[d.app]:], func(at *commit) bool { return !generates(d.now, at, d.app) }):
		return "Argo CD has not been able to read a commit without " + d.app
	}
	return ""
}
