package apps

import (
	"context"
	"errors"
	"slices"

	"unwind/engine/model"
)

// observe takes the objects of an app that unwind cannot render from Argo CD.
func (w *walk) observe(b *branch, why string) {
	b.State, b.Problem = model.Observed, why
	home := w.Homes[b.Home]
	refs := slices.DeleteFunc(slices.Clone(home.Marked[b.Name]), func(ref model.Ref) bool { return ref.Cluster != b.Cluster })
	if live := home.Objects[b.Object]; live != nil {
		for _, resource := range live.Detail.App.Resources {
			resource.Ref.Cluster = b.Cluster
			refs = append(refs, resource.Ref)
		}
	}
	b.declareOnly(refs)
}

func (b *branch) declareOnly(refs []model.Ref) {
	slices.SortFunc(refs, model.Ref.Compare)
	for _, ref := range slices.Compact(refs) {
		b.Objects = append(b.Objects, model.Declared{Ref: ref})
		if ref.Namespace != "" && !slices.Contains(b.Namespaces, ref.Namespace) {
			b.Namespaces = append(b.Namespaces, ref.Namespace)
		}
	}
}

// readSet gives a set the Applications that it owns, and looks for proof that
// those which have vanished were removed.
func (w *walk) readSet(ctx context.Context, b *branch) {
	b.State, b.Problem = model.Observed, "its Applications are taken from the cluster"
	home := w.Homes[b.Home]
	set := home.Objects[b.Object]
	var owned []model.Ref
	if set != nil {
		for ref, o := range home.Objects {
			if ref.GroupKind == model.KindApplication && slices.ContainsFunc(o.Owners, func(owner model.Owner) bool { return owner.UID == set.UID }) {
				owned = append(owned, ref)
			}
		}
		if set.Detail.Set.PreserveResources && !b.Set.PreserveResources {
			preserving := *b.Set
			preserving.PreserveResources = true
			b.Set = &preserving
		}
	}
	b.declareOnly(owned)
	for _, last := range w.Last {
		if last.Parent != b.ID || home.Objects[last.Object] != nil {
			continue
		}
		if retirement, retired := w.retirement(ctx, b, set, last); retired {
			if b.Retired == nil {
				b.Retired = map[model.Ref]model.Retirement{}
			}
			b.Retired[last.Object] = retirement
		}
	}
}

// retirement decides whether a vanished Application counts as removed: its path
// has left Git, or its set opts in and is intact.
func (w *walk) retirement(ctx context.Context, b *branch, set *model.Object, last *model.AppRecord) (model.Retirement, bool) {
	// A set that is newer than the Application is not the one that listed it.
	intact := set != nil && w.Homes[b.Home].Steady && !set.Terminating() && len(set.Detail.Set.Errors) == 0 && !set.Created.After(last.Created)
	if b.Set.Ephemeral && intact && set.Detail.Set.Ephemeral {
		return model.Retirement{}, true
	}
	if len(last.Revisions) == 0 {
		return model.Retirement{}, false
	}
	result, err := w.Reader.Render(ctx, requestFor(last, last.Spec.Sources, nil))
	if !errors.Is(err, model.ErrPathMissing) {
		// A removal under way waits out an outage; without one there is only an orphan.
		return model.Retirement{Unknown: true}, err != nil && last.Fate != model.Lapsed && last.Fate != model.Living
	}
	rewound, err := w.rewound(ctx, last.Spec.Project, last.Revisions, result.Revisions)
	return model.Retirement{Unknown: err != nil, Rewound: rewound, Revisions: result.Revisions}, true
}
