package apps

import (
	"context"
	"errors"
	"slices"
	"sort"

	"unwind/engine/model"
)

// maxSearched bounds how far back the commit of a removal is looked for.
const maxSearched = 1024

// Attribute finds the commit that removed each entry that the changes set
// leaving, by bisecting the commits since the app's last read. It informs people, and Argo CD
// must have reached it before a deletion. Where it cannot tell, the entry has no commit.
func (x *Expander) Attribute(ctx context.Context, in Input, tree *model.Tree, inventory *model.Inventory, changes *model.Changes) {
	a := &attribution{
		walk: &walk{Input: in, Expander: x, clusterLists: map[model.ClusterID]*clusterList{}}, tree: tree, inventory: inventory,
		ranges: map[model.AppID]*commitRange{}, found: map[model.Ref]*model.Commit{},
	}
	for ref, e := range changes.Entries {
		if old := inventory.Entries[ref]; e != nil && e.Exit != nil && old != nil && old.Exit == nil {
			e.Exit.Commit = a.commitOf(ctx, old)
		}
	}
}

type attribution struct {
	*walk
	tree      *model.Tree
	inventory *model.Inventory
	ranges    map[model.AppID]*commitRange
	found     map[model.Ref]*model.Commit
}

// commitRange is the commits that one of an app's sources has gained.
type commitRange struct {
	app     *branch
	source  int
	commits []model.Commit
	renders map[string]*rendered
	// evaluations stand in for renders where the app is a set.
	evaluations map[string]*evaluated
}

func (a *attribution) commitOf(ctx context.Context, e *model.Entry) *model.Commit {
	if e.Exit != nil {
		return e.Exit.Commit
	}
	if commit, done := a.found[e.Ref]; done {
		return commit
	}
	a.found[e.Ref] = nil // An app can contain itself.
	for _, id := range e.Declarers {
		var commit *model.Commit
		if app := a.tree.Apps[id]; app != nil {
			commit = a.droppedBy(ctx, app, e.Ref)
		} else if record := a.inventory.Apps[id]; record != nil && a.inventory.Entries[record.Object] != nil {
			commit = a.commitOf(ctx, a.inventory.Entries[record.Object])
		}
		if commit != nil {
			a.found[e.Ref] = commit
			break
		}
	}
	return a.found[e.Ref]
}

func (a *attribution) droppedBy(ctx context.Context, app *model.App, ref model.Ref) *model.Commit {
	last := a.inventory.Apps[app.ID]
	evaluated := app.Generation != nil && app.Generation.Apps[ref.Name].Left
	if generated := a.inventory.Apps[model.ChildID(ref)]; (app.Set != nil && !evaluated || app.ID == model.DiscoveryID) && generated != nil {
		now := *generated
		now.Revisions = app.Retired[ref].Revisions
		return a.first(ctx, &now, generated, func(r *rendered) bool { return errors.Is(r.err, model.ErrPathMissing) })
	}
	if parent := a.tree.Apps[app.Parent]; last != nil && parent != nil && last.SpecDigest != app.SpecDigest && !a.declaredByFormerFiles(ctx, app, last, ref) {
		return a.first(ctx, &parent.AppRecord, a.inventory.Apps[parent.ID], func(r *rendered) bool {
			return slices.ContainsFunc(r.children, func(c child) bool { return c.ref == app.Object && c.digest == app.SpecDigest })
		})
	}
	if evaluated {
		return a.droppedBySet(ctx, app, last, ref)
	}
	return a.first(ctx, &app.AppRecord, last, func(r *rendered) bool { return r.err == nil && !r.declares(ref) })
}

func (r *rendered) declares(ref model.Ref) bool {
	return slices.ContainsFunc(r.objects, func(d model.Declared) bool { return d.Ref == ref })
}

// declaredByFormerFiles reports whether an app's new spec still gives an object with the files of the
// last read. Then a change to those files removed it, and not the change to the spec.
func (a *attribution) declaredByFormerFiles(ctx context.Context, app *model.App, last *model.AppRecord, ref model.Ref) bool {
	var r *commitRange
	if app.Set != nil {
		r = a.rangeOfSet(ctx, app, last)
	} else {
		r = a.rangeOfApp(ctx, &app.AppRecord, last)
	}
	// If the spec now asks for another revision, that is what changed the files.
	if r == nil || len(r.commits) == 0 || last.Revisions[r.source].Asked != app.Revisions[r.source].Asked {
		return false
	}
	if app.Set != nil {
		former := a.evaluateAt(ctx, r, app, last.Revisions[r.source].Resolved)
		return former.err == nil && former.generates(ref.Name)
	}
	former := a.renderAt(ctx, r, last.Revisions[r.source].Resolved)
	return former.err == nil && former.declares(ref)
}

// droppedBySet gives the first commit at which a set's Git generators no longer give an Application.
func (a *attribution) droppedBySet(ctx context.Context, set *model.App, last *model.AppRecord, ref model.Ref) *model.Commit {
	for _, secret := range set.Retired[ref].Secrets {
		if e := a.inventory.Entries[secret]; e != nil {
			return a.commitOf(ctx, e)
		}
	}
	r := a.rangeOfSet(ctx, set, last)
	if r == nil {
		return nil
	}
	return r.first(ctx, func(commit string) bool {
		e := a.evaluateAt(ctx, r, set, commit)
		return e.err == nil && !e.generates(ref.Name)
	})
}

// rangeOfSet is nil unless the files that a set's generators read have changed.
func (a *attribution) rangeOfSet(ctx context.Context, set *model.App, last *model.AppRecord) *commitRange {
	current := a.evaluations[evaluationKey{app: set.ID}]
	if current == nil || last == nil || last.Inputs == set.Inputs {
		return nil
	}
	if a.ranges[set.ID] == nil {
		now := set.AppRecord
		_, now.Spec.Project = current.revisions()
		a.ranges[set.ID] = a.rangeOf(ctx, &now, last)
	}
	return a.ranges[set.ID]
}

func (a *attribution) evaluateAt(ctx context.Context, r *commitRange, set *model.App, commit string) *evaluated {
	if r.evaluations[commit] == nil {
		a.listClusters(r.app)
		git := pinnedFiles{a.files(), set.Revisions[r.source], commit}
		r.evaluations[commit] = a.evaluate(ctx, git, r.app, set.Set, a.clusterLists[set.Home], a.evaluations[evaluationKey{app: set.ID}])
	}
	return r.evaluations[commit]
}

// pinnedFiles reads one commit in place of a revision.
type pinnedFiles struct {
	model.FileReader
	revision model.Revision
	commit   string
}

func (p pinnedFiles) Files(ctx context.Context, repo model.Repo, revision string) (model.Files, error) {
	if repo.URL == p.revision.RepoURL && revision == p.revision.Asked {
		revision = p.commit
	}
	return p.FileReader.Files(ctx, repo, revision)
}

// first gives the first commit at which an app's render passes a test that it
// passes now.
func (a *attribution) first(ctx context.Context, now, last *model.AppRecord, test func(*rendered) bool) *model.Commit {
	if now.Set != nil {
		return nil // A set has the revisions that its generators read, but no sources to render.
	}
	r := a.rangeOfApp(ctx, now, last)
	return r.first(ctx, func(commit string) bool { return test(a.renderAt(ctx, r, commit)) })
}

func (a *attribution) rangeOfApp(ctx context.Context, now, last *model.AppRecord) *commitRange {
	if a.ranges[now.ID] == nil {
		a.ranges[now.ID] = a.rangeOf(ctx, now, last)
	}
	return a.ranges[now.ID]
}

func (r *commitRange) first(ctx context.Context, test func(commit string) bool) *model.Commit {
	if len(r.commits) == 0 {
		return nil
	}
	at := sort.Search(len(r.commits)-1, func(i int) bool { return test(r.commits[i].ID) })
	if ctx.Err() != nil {
		return nil
	}
	return &r.commits[at]
}

func (a *attribution) rangeOf(ctx context.Context, now, last *model.AppRecord) *commitRange {
	r := &commitRange{app: &branch{App: &model.App{AppRecord: *now}}, renders: map[string]*rendered{}, evaluations: map[string]*evaluated{}}
	if now.IsRoot() {
		r.app.api = a.Router.Named(a.rootOf(r.app).Cluster).API
	} else {
		r.app.api = a.Router.Route(now.Home, now.Spec.Destination).API
	}
	if last == nil || len(last.Revisions) != len(now.Revisions) {
		return r
	}
	for i, revision := range now.Revisions {
		from := last.Revisions[i].Resolved
		if revision.Chart || revision.Resolved == from {
			continue
		}
		repo := model.Repo{URL: revision.RepoURL, Project: now.Spec.Project}
		if descends, _ := a.contains(ctx, repo, revision.Resolved, from); !descends {
			from = ""
		}
		r.source = i
		r.commits, _ = a.Reader.Commits(ctx, repo, from, revision.Resolved, maxSearched) // None is an answer too.
		for i := range r.commits {
			r.commits[i].Repo = model.PlaceOf(revision).Repo
		}
		break
	}
	return r
}

func (a *attribution) renderAt(ctx context.Context, r *commitRange, commit string) *rendered {
	if r.renders[commit] == nil {
		sources := pinned(&r.app.AppRecord)
		repo, revision := model.RepoKey(sources[r.source].RepoURL), sources[r.source].Revision
		for i := range sources {
			if model.RepoKey(sources[i].RepoURL) == repo && sources[i].Revision == revision {
				sources[i].Revision = commit
			}
		}
		if result, err := a.Reader.Render(ctx, r.app.request(sources)); err != nil {
			r.renders[commit] = &rendered{err: err}
		} else {
			r.renders[commit] = a.parse(r.app, result)
		}
	}
	return r.renders[commit]
}
