package engine

import (
	"context"
	"maps"
	"time"

	"unwind/engine/apps"
	"unwind/engine/model"
)

// looker is a pass's reading of Git. One look runs at a time, off the loop, and
// the next starts only when its tree has been tracked: each is compared with the
// records that the one before left.
type looker struct {
	expander *apps.Expander
	// fork is the expander as it was after the last tracked look, for probes.
	fork   *apps.Expander
	reader model.Reader
	// polling looks again every interval; urgent ignores fetch back-off once.
	polling, urgent bool

	// due is when a look was asked for, if one was.
	due       time.Time
	graceEnds time.Time
	looking   bool
	// routine means that only the interval called for the look under way.
	routine   bool
	untracked *look
	// lookEnded and lookTook describe the last look.
	lookEnded time.Time
	lookTook  time.Duration
	// patientUntil is how long reads that have not answered hold up a look or its tree.
	patientUntil time.Time
	// began is when the pass became active.
	began time.Time
	// stale means that something which the last look took from a cluster has changed.
	stale bool
	// discarded means that the last tree was dropped for a more complete one.
	discarded bool
	// staleLook means that the look under way must not be tracked.
	staleLook bool
	// completions counts the looks so far.
	completions int

	// applications sums up, for each Application, what should cause a look.
	applications map[model.Ref]string
	ancestors    map[ancestorKey]bool
	sources      map[string]model.SourceStatus
}

// maxCompletions keeps a busy cluster from putting a probe's answer off for ever.
const maxCompletions = 6

type look struct {
	input   apps.Input
	tree    *model.Tree
	changed bool
	fork    *apps.Expander
}

func (p *pass) askLook(at time.Time) {
	if p.due.IsZero() || at.Before(p.due) {
		p.due = at
	}
}

// soon is when a look that the cluster caused may start, so that a burst of
// changes there does not become one of fetches.
func (p *pass) soon() time.Time {
	return p.lookEnded.Add(min(max(5*p.lookTook, 100*time.Millisecond), 5*time.Second))
}

func (p *pass) lookIfDue(now time.Time) {
	e := p.engine
	if p.looking || p.untracked != nil {
		return
	}
	at := p.due
	if p.polling {
		for _, t := range []time.Time{p.lookEnded.Add(e.config.Interval), p.graceEnds} {
			if !t.IsZero() && (at.IsZero() || t.Before(at)) {
				at = t
			}
		}
	}
	switch {
	case at.IsZero():
		return
	case now.Before(at):
		e.wakeAt(at)
		return
	case p.tree == nil && now.Before(p.patientUntil) && (e.fleet.Connecting() || p.pending(p.homeNeeds())):
		e.wakeAt(p.patientUntil)
		return
	case p.tree == nil && now.Before(p.began.Add(homePatience)) && e.noSourceCanStart():
		e.wakeAt(p.began.Add(homePatience))
		return
	}
	if p.shown != nil && p.shown.Blind && p.polling {
		p.rescanAll(now)
	}
	p.routine = p.due.IsZero() && (p.graceEnds.IsZero() || now.Before(p.graceEnds))
	p.due, p.graceEnds, p.looking, p.stale = time.Time{}, time.Time{}, true, false
	in, access, urgent := p.lookInput(now), e.fleet.Access(), p.urgent
	p.urgent = false
	p.completions++
	e.progress("Reading Git")
	go func() {
		in.Reader = e.read(access, p.preview, urgent)
		tree, changed := p.expander.Expand(e.ctx, in)
		done := &look{input: in, tree: tree, changed: changed, fork: p.expander.Fork()}
		e.post(func() { p.lookDone(done) })
	}()
}

func (p *pass) rescanAll(after time.Time) {
	for _, need := range p.shown.Needs {
		if need.Depth == model.Everything {
			p.engine.fleet.Rescan(need.Cluster, need.Namespace, after)
		}
	}
}

func (p *pass) lookDone(done *look) {
	now := time.Now()
	p.looking, p.untracked, p.lookEnded, p.lookTook = false, done, now, now.Sub(done.input.Now)
	if done.changed {
		p.retrack = true
		// It may be a revert, and planning it takes time.
		if x := p.engine.executor; x != nil && p == p.engine.main {
			x.withdraw()
		}
		p.noteKinds(done.tree)
		if !p.discarded {
			p.patientUntil = now.Add(patience)
		}
		p.engine.progress("Reading the clusters")
	}
	if p.staleLook {
		p.untracked = nil
	}
	p.discarded, p.staleLook = false, false
}

// readyToTrack waits, briefly, for the reads that a changed tree calls for, and
// looks again if they turn out to complete it.
func (p *pass) readyToTrack(now time.Time) bool {
	if !p.untracked.changed || !now.Before(p.patientUntil) {
		return true
	}
	if p.pending(p.baseNeeds()) {
		p.engine.wakeAt(p.patientUntil)
		return false
	}
	if p.stale && incomplete(p.untracked.tree) {
		p.untracked, p.discarded = nil, true
		p.askLook(now)
		return false
	}
	return true
}

func (p *pass) lookInput(now time.Time) apps.Input {
	e := p.engine
	in := apps.Input{
		Now: now, Roots: roots(e.config), ArgoNamespace: e.rules.ArgoNamespace, Router: e.fleet.Router(),
		Homes: map[model.ClusterID]apps.Home{}, Last: maps.Clone(p.inventory.Apps),
	}
	for _, id := range p.homeIDs() {
		in.Homes[id] = p.snapshotHome(id)
	}
	return in
}

type ancestorKey struct {
	repo         model.Repo
	head, commit string
}

// contains answers from the clone that the last look fetched.
func (p *pass) contains(repo model.Repo, head, commit string) bool {
	key := ancestorKey{repo, head, commit}
	answer, asked := p.ancestors[key]
	if !asked {
		ctx, cancel := context.WithTimeout(p.engine.ctx, time.Second)
		defer cancel()
		answer, _ = p.reader.Contains(ctx, repo, head, commit) // In doubt, it does not.
		if p.ancestors == nil {
			p.ancestors = map[ancestorKey]bool{}
		}
		p.ancestors[key] = answer
	}
	return answer
}

// noteSources records how reading each source went.
func (p *pass) noteSources(tree *model.Tree) {
	p.ancestors = nil
	if p.sources == nil {
		p.sources = map[string]model.SourceStatus{}
		for _, status := range p.engine.feed.last().Sources {
			p.sources[status.Name] = status
		}
	}
	for _, source := range p.engine.config.Sources {
		status, root := p.sources[source.Name], tree.Apps[model.RootID(source.Name)]
		status.Name, status.URL, status.Revision = source.Name, model.Redact(source.Sources[0].RepoURL), source.Sources[0].Revision
		status.Stale, status.Error = !root.State.Read(), ""
		if status.Stale {
			status.Error = root.Problem
		} else if status.LastRead = tree.ReadAt; len(root.Revisions) > 0 {
			status.Commit = root.Revisions[0].Resolved
		}
		p.sources[source.Name] = status
	}
}
