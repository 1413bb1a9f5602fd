package plan

import (
	"slices"
	"time"

	"unwind/engine/model"
)

// A set's status does not say which commit its Git generator has read, and it reports a failure only
// at its next poll. A controller that may not delete Applications thus shows nothing of its own. The
// evidence comes from Applications instead, which Argo CD compares through the same repo-server.

type generatorQuestion struct {
	set model.AppID
	// commit made the removal, if it is known, and since is when unwind saw that.
	commit string
	since  time.Time
}

// generatorBehind waits until Argo CD is known to be able to read the commit in which an Application, which is still live, left its set.
func (p *planner) generatorBehind(set *model.App, dropped *model.Entry, application *model.Object) verdict {
	if len(set.Revisions) == 0 || dropped.Exit == nil || p.Inventory.Removals[dropped.Exit.Removal] == nil || !p.hasController(set.Home) {
		return verdict{}
	}
	question := generatorQuestion{set: set.ID, since: p.Inventory.Removals[dropped.Exit.Removal].At}
	if dropped.Exit.Commit != nil {
		question.commit = dropped.Exit.Commit.ID
	}
	return remember(&p.memo.generators, question, func() verdict {
		applications := p.table(set.Home, model.Full, model.KindApplication, application.Ref.Namespace)
		candidates := slices.SortedFunc(applications.In(application.Ref.Namespace), func(a, b *model.Object) int { return a.Ref.Compare(b.Ref) })
		for _, read := range set.Revisions {
			generator := set.AppRecord
			generator.Revisions, generator.Spec.Project = []model.Revision{read}, application.Detail.App.Spec.Project
			if v := p.repoServerBehind(&generator, question, candidates); v.stops() {
				return v
			}
		}
		return verdict{}
	})
}

// repoServerBehind judges the one repository and revision that generator has.
func (p *planner) repoServerBehind(generator *model.AppRecord, question generatorQuestion, applications []*model.Object) verdict {
	read := generator.Revisions[0]
	var follower *model.Object
	for _, application := range applications {
		live := application.Detail.App
		source := slices.IndexFunc(live.Spec.Sources, func(s model.Source) bool { return follows(s, read) })
		if source < 0 {
			continue
		}
		if p.sourceHasRemoval(live, source, generator, question.commit) {
			return verdict{}
		}
		// One that is leaving may never be compared again, since its files are gone.
		if follower == nil && p.Inventory.Open[application.Ref] == nil {
			follower = application
		}
	}
	if follower != nil {
		v := wait(model.ReasonArgoBehind, "the controller of %s may not have read the commit, since Argo CD has not yet compared any Application with it; "+
			"this ends when it has compared one, such as %s%s", generator.Object, follower.Ref, argoSays(follower.Detail.App.CompareError))
		v.next = refreshCommand(follower.Ref)
		return v
	}
	// Only the generator reads that branch, so the most that can be known is that the repo-server still works.
	comparedSince := func(o *model.Object) bool {
		return wasCompared(o.Detail.App) && o.Detail.App.ReconciledAt.After(question.since)
	}
	if slices.ContainsFunc(applications, comparedSince) {
		return verdict{}
	}
	return wait(model.ReasonArgoBehind, "the controller of %s may not have read the commit, since Argo CD has not compared any Application successfully after %s; "+
		"this ends when it has", generator.Object, question.since.UTC().Format(time.RFC3339))
}

// sourceHasRemoval reports whether Argo CD has compared one source of an Application with the removal. reader has the revision to judge it by.
func (p *planner) sourceHasRemoval(live *model.LiveApp, source int, reader *model.AppRecord, commit string) bool {
	current := len(live.ComparedSources) == 0 || sameSources(live.ComparedSources, live.Spec.Sources)
	return wasCompared(live) && current && source < len(live.Compared) && p.hasRemoval(reader, commit, live.Compared[source:source+1], nil)
}

// follows reports whether a source asks for the same repository and revision as a read did.
func follows(source model.Source, read model.Revision) bool {
	isDefault := func(revision string) bool { return revision == "" || revision == "HEAD" }
	return model.RepoKey(source.RepoURL) == model.RepoKey(read.RepoURL) && (source.Revision == read.Asked || isDefault(source.Revision) && isDefault(read.Asked))
}
