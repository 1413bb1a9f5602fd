package apps

import (
	"cmp"
	"fmt"

	"unwind/engine/model"
)

// child is an Application or ApplicationSet, parsed.
type child struct {
	ref  model.Ref
	spec model.AppSpec
	set  *model.SetSpec
	// digest covers what is rendered, and where to; whole covers all the spec.
	digest, whole string
	invalid       string
}

func newChild(ref model.Ref, spec model.AppSpec, set *model.SetSpec, invalid string) child {
	return child{
		ref: ref, spec: spec, set: set, invalid: invalid,
		digest: digestOf(spec.Sources, spec.Destination), whole: digestOf(spec, set),
	}
}

// children gives the apps that an app starts and that are new to the tree.
func (w *walk) children(parent *branch) []*branch {
	var found []child
	switch parent.State {
	case model.Rendered:
		found = parent.render.children
	case model.Observed:
		found = w.liveChildren(parent)
	case model.Unreadable, model.Offline, model.Elsewhere:
	}
	var children []*branch
	for _, c := range found {
		b := w.child(parent, c)
		switch first := w.seen[b.ID]; {
		case !parent.Permits(c.ref):
			b.State = ""
			b.fail(model.Unreadable, "the project of app %s does not let it deploy %s", parent.Name, c.ref)
			w.refused = append(w.refused, b)
			w.warnings = append(w.warnings, b.Problem)
		case first == nil:
			w.seen[b.ID], children = b, append(children, b)
		case first.whole != c.whole && w.conflicts[b.ID] == "" && first.Generated == b.Generated:
			w.conflicts[b.ID] = fmt.Sprintf("apps %s and %s declare %s differently; remove one of the two", first.parent.Name, parent.Name, c.ref)
			w.again = true
		}
	}
	return children
}

// liveChildren are the Applications of a set or of an app that unwind cannot
// render. Their specs can only come from the cluster.
func (w *walk) liveChildren(parent *branch) []child {
	var found []child
	for i := range parent.Objects {
		ref := parent.Objects[i].Ref
		live := w.Homes[ref.Cluster].Objects[ref]
		switch {
		case live == nil:
		case live.Detail.App != nil:
			found = append(found, newChild(ref, live.Detail.App.Spec, nil, live.Detail.App.Invalid))
		case live.Detail.Set != nil:
			// Only Git can opt a set in.
			found = append(found, newChild(ref, model.AppSpec{}, &model.SetSpec{PreserveResources: live.Detail.Set.PreserveResources}, ""))
		}
	}
	return found
}

func (w *walk) child(parent *branch, c child) *branch {
	b := &branch{parent: parent, depth: parent.depth + 1, rootCluster: parent.rootCluster, whole: c.whole, App: &model.App{
		Apply: parent.Apply && parent.State == model.Rendered && c.set == nil,
		AppRecord: model.AppRecord{
			ID: model.ChildID(c.ref), Name: model.InstanceName(c.ref, w.ArgoNamespace), Source: parent.Source, Parent: parent.ID,
			Object: c.ref, Home: c.ref.Cluster, Cluster: c.ref.Cluster,
			Spec: c.spec, SpecDigest: c.digest, Set: c.set, Generated: parent.State == model.Observed,
		},
	}}
	b.Basis = w.basis(b)
	home := w.Homes[b.Home]
	switch {
	case c.invalid != "":
		b.fail(model.Unreadable, "%s: %s", c.ref, c.invalid)
	case w.conflicts[b.ID] != "":
		b.fail(model.Unreadable, "%s", w.conflicts[b.ID])
	case b.depth > maxDepth:
		b.fail(model.Unreadable, "apps are nested more than %d deep, which is the limit", maxDepth)
	case len(w.seen) >= maxApps:
		b.fail(model.Unreadable, "there are more than %d apps, which is the limit", maxApps)
	case !home.Known && !w.GitOnly:
		b.fail(model.Offline, "Argo CD's objects in its cluster have not been read%s", because(home.Failure))
	case c.set != nil:
		if !w.isAdmin(parent) {
			b.bound = cmp.Or(parent.bound, parent)
		}
	default:
		w.bind(b, w.Router.Route(b.Home, c.spec.Destination))
		w.assignProject(b)
	}
	return b
}

// basis is a digest of what in Git gave an app its spec. A set's controller
// follows a commit late, so for its apps this moves only when their spec does.
func (w *walk) basis(b *branch) string {
	switch last := w.Last[b.ID]; {
	case !b.Generated:
		return digestOf(b.parent.Inputs, b.parent.SpecDigest)
	case last != nil && last.SpecDigest == b.SpecDigest && last.Generated:
		return last.Basis
	case b.parent.Set != nil:
		return b.parent.Set.Digest
	}
	return ""
}
