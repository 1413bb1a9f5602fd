package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"unwind/engine/model"
)

// unwind stands in for Argo CD's prune and cascade. So besides Git's proof, a deletion needs
// Argo CD's agreement: evidence that, with both switched on, Argo CD would be deleting the object
// now. This file asks for that evidence, and never for the absence of known objections, so a
// situation that nobody foresaw waits.

const commitIDLength = 40

// minSilence is the least time without a comparison after which Argo CD counts as stopped.
const minSilence = 15 * time.Minute

// agreement waits until Argo CD agrees to the deletion.
func (p *planner) agreement(n *node) verdict {
	if p.Preview {
		return verdict{}
	}
	wanted := p.stillWanted(n)
	behind, closed := wanted, verdict{}
	// An approved orphan has a person's word in place of a removal that Argo CD could agree to.
	if !n.removal.Adopted() && !p.appliesItself(n.app) && behind.reason != model.ReasonReading {
		var own verdict
		own, closed = p.askNearestApplication(n)
		former, formerClosed := p.askMarkingApplication(n)
		behind, closed = firstOf(own, firstOf(behind, firstOf(former, p.removedAppsBusy(n)))), firstOf(closed, firstOf(formerClosed, p.removedAppsWindows(n)))
	}
	switch {
	case behind.reason == model.ReasonReading:
		return behind
	case closed.reason == model.ReasonReading:
		return closed
	case closed.stops() && !n.approves(closed):
		// Argo CD cannot catch up inside a closed window.
		return withBehind(closed, behind)
	case behind.unsynced && !wanted.stops():
		// A replacement that is missing says better why the sync has not succeeded.
		if missing := p.replacement(n); missing.stops() && !n.approves(missing) {
			return withBehind(missing, behind)
		}
	}
	return behind
}

// hasNoArgoCDToFollow reports whether it is beside the point what Argo CD's prune or cascade would do with an
// object: the plan is a preview, the object is an approved orphan or a leftover, or unwind applied it itself.
func (p *planner) hasNoArgoCDToFollow(n *node) bool {
	return p.Preview || n.removal.Adopted() || n.entry.Exit.Leftover != "" || p.appliesItself(n.app)
}

// withBehind makes one wait of two, so that one approval ends both.
func withBehind(v, behind verdict) verdict {
	if behind.stops() {
		v.detail, v.alsoBehind = v.detail+"; besides, "+behind.detail, true
	}
	return v
}

func firstOf(a, b verdict) verdict {
	if a.stops() {
		return a
	}
	return b
}

// askNearestApplication asks the nearest Application that stays: the object's own, or the parent of its removed app.
func (p *planner) askNearestApplication(n *node) (behind, closed verdict) {
	for _, above := range p.chain(n.app) {
		// An Application goes before what it manages, and only with agreement, which then covers all below it.
		if first := p.byRef[above.Ref]; first != n && (deletedByUnwind(above) || first != nil && !first.stays() && !first.terminating()) {
			return verdict{}, verdict{}
		}
	}
	app, dropped := p.dropper(n)
	if app == nil || app.Set != nil || app.ID == model.DiscoveryID {
		return verdict{}, verdict{}
	}
	application, knowledge := p.application(app, dropped.Marks)
	switch {
	case !knowledge.Known:
		return cannotTell(knowledge, wait, model.ReasonArgoBehind, "whether Argo CD agrees"), verdict{}
	case application == nil || application.Terminating():
		return p.nobodyToAsk(app, dropped), verdict{}
	}
	return p.ask(application, app, dropped)
}

// ask says why an Application that stays would not prune an object now.
func (p *planner) ask(application *model.Object, app *model.AppRecord, dropped *model.Entry) (behind, closed verdict) {
	progress := p.progressOf(application, app, dropped)
	if p.prunedByArgoCD(dropped, application, progress) {
		return verdict{}, verdict{}
	}
	live := application.Detail.App
	byHand := !live.Spec.Automated || progress.synced && live.SyncedByHand
	behind = p.objection(application, app, dropped.Ref, progress)
	if !behind.stops() && !progress.synced {
		behind = p.refusesToEmpty(application, app, dropped)
	}
	return behind, p.windowsOf(application.Ref, &live.Spec, byHand)
}

// refusesToEmpty holds what an app dropped before it came to render to nothing, since
// Argo CD then starts no sync at all. What it dropped at that moment is held whole.
func (p *planner) refusesToEmpty(application *model.Object, app *model.AppRecord, dropped *model.Entry) verdict {
	live := application.Detail.App
	if len(live.Resources) == 0 || live.Spec.Options.AllowEmpty || app.Spec.Options.AllowEmpty ||
		slices.ContainsFunc(live.Resources, func(r model.AppResource) bool { return !r.Prunable }) {
		return verdict{}
	}
	if dropped.Exit != nil && p.Inventory.Removals[dropped.Exit.Removal] != nil && p.Inventory.Removals[dropped.Exit.Removal].HeldFor(model.ReasonEmpty) {
		return verdict{}
	}
	return hold(model.ReasonEmpty, "app %s now renders to nothing and does not set allowEmpty, so Argo CD would prune nothing of it", app.Name)
}

func deletedByUnwind(e *model.Entry) bool {
	return e.Exit != nil && (e.Exit.Deletions > 0 || e.Intent != nil)
}

// prunedByArgoCD reports whether an Application or set is gone or going, and its parent has seen the removal.
func (p *planner) prunedByArgoCD(dropped *model.Entry, parent *model.Object, progress progress) bool {
	if !dropped.Ref.StartsApp() || !progress.compared && !progress.synced {
		return false
	}
	live, knowledge := p.get(dropped.Ref, model.Metadata)
	return knowledge.Known && (live == nil || live.Terminating()) && (live != nil || !p.listing(parent, dropped.Ref).Wanted)
}

// nobodyToAsk is for an app whose Application is gone or going. Where no Argo CD has
// ever reported on an Application, there is no controller to wait for.
func (p *planner) nobodyToAsk(app *model.AppRecord, dropped *model.Entry) verdict {
	ref := app.Object
	if app.IsRoot() {
		marked := p.markedApp(app, dropped.Marks)
		if marked == "" {
			return verdict{}
		}
		ref = model.ApplicationRef(app.Home, marked, p.Rules.ArgoNamespace)
	}
	if e := p.Inventory.Entries[ref]; e != nil && e.Exit != nil || !p.hasController(app.Home) {
		return verdict{}
	}
	return wait(model.ReasonArgoBehind, "%s, which syncs it, has been deleted, so Argo CD cannot agree; this ends when that Application is back and has read the commit", ref)
}

func (p *planner) hasController(argoCluster model.ClusterID) bool {
	return remember(&p.memo.controllers, argoCluster, func() bool {
		for _, app := range p.Inventory.Apps {
			if app.Home == argoCluster && app.Reconciled {
				return true
			}
		}
		for application := range p.table(argoCluster, model.Full, model.KindApplication, "").In(p.Rules.ArgoNamespace) {
			if application.Detail.App.HasStatus() {
				return true
			}
		}
		return false
	})
}

// objection gives the first piece of evidence that an Application lacks.
func (p *planner) objection(application *model.Object, app *model.AppRecord, dropped model.Ref, progress progress) verdict {
	live, listed := application.Detail.App, p.listing(application, dropped)
	lacks := func(next func(model.Ref) string, format string, args ...any) verdict {
		v := wait(model.ReasonArgoBehind, "%s %s", application.Ref, fmt.Sprintf(format, args...))
		v.next = next(application.Ref)
		return v
	}
	switch {
	case live.SkipReconcile:
		return lacks(inspectCommand, "has the annotation argocd.argoproj.io/skip-reconcile, so Argo CD does nothing for it; this ends when that is taken off")
	case live.Syncing:
		return lacks(inspectCommand, "is being synced; this ends when that operation has finished%s", argoSays(live.SyncMessage))
	case !live.HasStatus() && !app.Reconciled:
		return verdict{}
	case !wasCompared(live):
		return lacks(inspectCommand, "has not been compared with Git successfully; this ends when it has%s", argoSays(live.CompareError))
	case listed.Wanted:
		return lacks(refreshCommand, "still lists it as wanted; this ends when Argo CD has read the commit")
	case !progress.compared && !live.Spec.Automated && !progress.synced:
		return lacks(syncCommand, "is synced by hand, and has not been since the removal")
	case !progress.compared:
		return lacks(refreshCommand, "was last compared at %s, which is not known to have the removal; this ends when Argo CD has read the commit", shortRevisions(live.Compared))
	case p.isSilent(application):
		return lacks(refreshCommand, "has not been reconciled since %s; this ends when Argo CD's application controller compares it again", live.ReconciledAt.UTC().Format(time.RFC3339))
	case progress.synced:
		return verdict{}
	case live.SyncStatus == "Synced" && listed.Prunable:
		return lacks(syncCommand, "counts as synced because of IgnoreExtraneous, so Argo CD would not prune before its next sync")
	case live.SyncStatus == "Synced":
		return verdict{}
	case !live.Spec.Automated:
		return lacks(syncCommand, "is synced by hand, and has not been since the removal")
	case progress.outOfSync != "":
		v := lacks(inspectCommand, "has not synced the commit, and %s is still out of sync; this ends when a sync succeeds%s", progress.outOfSync, argoSays(live.SyncMessage))
		v.unsynced = true
		return v
	}
	// Argo CD starts no sync that would only prune, so there is none to wait for.
	return verdict{}
}

// wasCompared reports whether an Application's last comparison with Git succeeded.
func wasCompared(live *model.LiveApp) bool {
	return live.CompareError == "" && (live.SyncStatus == "Synced" || live.SyncStatus == "OutOfSync")
}

func (p *planner) isSilent(application *model.Object) bool {
	installation, last := p.Live[application.Ref.Cluster].Installation, application.Detail.App.ReconciledAt
	if installation == nil || installation.RefreshInterval() == 0 || last.IsZero() {
		return false
	}
	return p.Now.Sub(last) > max(3*installation.RefreshInterval(), minSilence)
}

type windowQuestion struct {
	spec   *model.AppSpec
	byHand bool
}

func (p *planner) windowsOf(application model.Ref, spec *model.AppSpec, byHand bool) verdict {
	return remember(&p.memo.windows, windowQuestion{spec, byHand}, func() verdict {
		project, knowledge := p.projectOf(application.Cluster, spec.Project)
		if !knowledge.Known {
			return cannotTell(knowledge, wait, model.ReasonSyncWindow, "whether a sync window is closed")
		}
		windows, ok := project.(model.SyncWindows)
		if !ok {
			return verdict{}
		}
		closure := windows.Closed(p.placement(application, spec), byHand, p.Now)
		if closure == nil {
			return verdict{}
		}
		until := "this ends when the window is corrected"
		if at := closure.Until.UTC().Format(time.RFC3339); closure.Opens {
			until = "it waits until " + at
		} else if !closure.Until.IsZero() {
			until = "it waits at least until " + at
		}
		if closure.Until.After(p.Now) {
			p.wakeAt(closure.Until.Add(time.Millisecond))
		}
		return wait(model.ReasonSyncWindow, "project %s does not let %s sync now, because of %s; %s", spec.Project, application, closure.Cause, until)
	})
}

// overdue reports whether an object has waited for Argo CD long enough to tell someone.
func (p *planner) overdue(n *node) bool {
	if n.verdict.action != model.Wait || n.verdict.reason != model.ReasonArgoBehind && n.verdict.reason != model.ReasonSyncWindow {
		return false
	}
	at := n.removal.At.Add(n.safety.Grace + n.safety.StuckAfter)
	if p.Now.Before(at) {
		p.wakeAt(at)
	}
	return !p.Now.Before(at)
}

func argoSays(message string) string {
	if message == "" {
		return ""
	}
	return " (Argo CD says: " + message + ")"
}

func shortRevisions(revisions []string) string {
	short := slices.Clone(revisions)
	for i, revision := range short {
		if len(revision) == commitIDLength {
			short[i] = model.Commit{ID: revision}.Short()
		}
	}
	return cmp.Or(listed(short), "an unknown revision")
}

func refreshCommand(application model.Ref) string {
	return "kubectl annotate " + application.Args() + " argocd.argoproj.io/refresh=normal"
}

func syncCommand(application model.Ref) string {
	return "argocd app sync " + model.ShellWord(application.Namespace+"/"+application.Name)
}

func inspectCommand(application model.Ref) string {
	return "argocd app get " + model.ShellWord(application.Namespace+"/"+application.Name)
}
