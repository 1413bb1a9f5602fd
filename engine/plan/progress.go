package plan

import (
	"slices"
	"strings"

	"unwind/engine/model"
)

// progress is how far an Application has come with one removal. Each field is true
// only on evidence: a search of Git's history that fails leaves it false.
type progress struct {
	// compared and synced mean that its last comparison, and its last successful sync, had the removal.
	compared, synced bool
	// outOfSync names an object that it still has to apply, if there is one.
	outOfSync string
}

type progressQuestion struct {
	application *model.Object
	app         *model.AppRecord
	commit      string
}

func (p *planner) progressOf(application *model.Object, app *model.AppRecord, dropped *model.Entry) progress {
	question := progressQuestion{application: application, app: app}
	// Once its app is back, a commit after the one that removed that app may well declare the object.
	if dropped.Exit != nil && dropped.Exit.Commit != nil && !dropped.Exit.WithApp {
		question.commit = dropped.Exit.Commit.ID
	}
	result := remember(&p.memo.progress, question, func() (result progress) {
		live := application.Detail.App
		// A status that names no sources is taken to be about the present ones.
		present := func(sources []model.Source) bool { return len(sources) == 0 || sameSources(sources, live.Spec.Sources) }
		result.compared = present(live.ComparedSources) && p.hasRemoval(app, question.commit, live.Compared, live.Spec.Sources)
		result.synced = len(live.Synced) > 0 && present(live.SyncedSources) &&
			(result.compared && slices.Equal(live.Synced, live.Compared) || p.hasRemoval(app, question.commit, live.Synced, nil))
		if at := slices.IndexFunc(live.Resources, func(r model.AppResource) bool { return r.OutOfSync }); at >= 0 {
			result.outOfSync = live.Resources[at].Ref.String()
		}
		return result
	})
	// The removal may have been reverted, synced and made again between two of unwind's reads.
	result.synced = result.synced && !p.listing(application, dropped.Ref).AppliedByLastSync
	return result
}

// hasRemoval reports whether the revisions that Argo CD reports have the removal in each
// of the app's sources. sources, if given, are those that Argo CD resolved to them.
func (p *planner) hasRemoval(app *model.AppRecord, commit string, reported []string, sources []model.Source) bool {
	for _, read := range app.Revisions {
		repo := model.Repo{URL: read.RepoURL, Project: app.Spec.Project}
		has := func(revision string) bool {
			switch {
			case revision == read.Resolved || revision == read.Digest && revision != "":
				return true
			case strings.HasPrefix(revision, "sha256:"):
				// Another digest counts where Argo CD asked for the same tag, which may have been pushed again.
				return slices.ContainsFunc(sources, func(s model.Source) bool {
					return model.RepoKey(s.RepoURL) == model.RepoKey(read.RepoURL) && sameVersion(s.Revision, read.Asked)
				})
			case read.Chart:
				return sameVersion(revision, read.Resolved)
			case len(revision) != len(read.Resolved):
				return false // After a failed comparison Argo CD reports the name of a branch.
			}
			return commit != "" && p.Contains(repo, revision, commit) || p.Contains(repo, revision, read.Resolved) ||
				p.madeInAnotherRepository(app, commit, read) && p.Contains(repo, read.Resolved, revision)
		}
		if !slices.ContainsFunc(reported, has) {
			return false
		}
	}
	return len(reported) > 0
}

// madeInAnotherRepository reports whether the removal's commit is in another of the app's
// sources, or in its parent's. Argo CD need not be up to date with this source then.
func (p *planner) madeInAnotherRepository(app *model.AppRecord, commit string, source model.Revision) bool {
	for _, holder := range []*model.AppRecord{app, p.Inventory.Apps[app.Parent]} {
		if holder == nil || commit == "" {
			continue
		}
		for _, other := range holder.Revisions {
			elsewhere := !other.Chart && model.RepoKey(other.RepoURL) != model.RepoKey(source.RepoURL)
			if elsewhere && p.Contains(model.Repo{URL: other.RepoURL, Project: holder.Spec.Project}, other.Resolved, commit) {
				return true
			}
		}
	}
	return false
}

// listing gives an object's line in an Application's status, or the zero value.
func (p *planner) listing(application *model.Object, ref model.Ref) model.AppResource {
	lines := remember(&p.memo.listings, application, func() map[model.Ref]model.AppResource {
		live := application.Detail.App
		cluster := p.Router.Route(application.Ref.Cluster, live.Spec.Destination).ID
		lines := map[model.Ref]model.AppResource{}
		for _, resource := range live.Resources {
			if resource.Ref.Cluster = cluster; p.Inventory.Open[resource.Ref] != nil {
				lines[resource.Ref] = resource
			}
		}
		return lines
	})
	return lines[ref]
}
