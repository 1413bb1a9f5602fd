package plan

import (
	"cmp"
	"slices"

	"unwind/engine/model"
)

// hookFinalizer holds a hook while its sync runs. Argo CD sometimes leaves it on.
const hookFinalizer = "argocd.argoproj.io/hook-finalizer"

// findHooks enters the sync hooks that a removed app has run and that the inventory
// lacks, since their names were generated. Argo CD's cascade would take them too.
func (p *planner) findHooks() {
	done := map[*model.AppRecord]bool{}
	for _, n := range p.nodes {
		app := cmp.Or(p.startedApp(n), n.app)
		if n.live == nil || n.stays() || done[app] || app.Fate != model.Removed || app.Set != nil || app.Cluster == "" {
			continue
		}
		done[app] = true
		application := p.Inventory.Entries[app.Object]
		if application == nil || application.Exit == nil || application.UID == "" || application.Released != nil {
			continue
		}
		for _, namespace := range append([]string{app.Spec.Destination.Namespace}, app.Namespaces...) {
			if namespace == "" {
				continue
			}
			s := p.scopeOf(app.Cluster, namespace)
			n.reading = n.reading || s.pending
			for _, scanned := range s.objects {
				if scanned.Policy.Hook != model.HookSync || p.markedApp(app, scanned.Marks) != app.Name {
					continue
				}
				if o := p.current(scanned); o != nil {
					p.enterLeftover(o, model.Hooks, application, app)
				}
			}
		}
	}
}

// runsAsDeleteHook leaves a PreDelete or PostDelete hook alone while Argo CD is running it.
func (p *planner) runsAsDeleteHook(n *node) verdict {
	if n.live.Policy.Hook != model.HookDelete || n.terminating() {
		return verdict{}
	}
	// If Applications cannot be read, stillWanted says so.
	application, _ := p.application(n.app, n.live.Marks)
	if application == nil || !hasHooks(application.Detail.App.Finalizers) {
		return verdict{}
	}
	// Two watches report on the Application, and either may be the first to show its deletion.
	if going := p.nodeOf(application); !application.Terminating() && (going == nil || !going.terminating()) {
		return verdict{}
	}
	v := wait(model.ReasonArgoBehind, "it is a delete hook of %s, and Argo CD is running it; this ends when its hooks have finished", application.Ref)
	v.next = inspectCommand(application.Ref)
	return v
}

// releaseHook takes Argo CD's finalizer off a hook that is being deleted, once the
// Application is gone: no sync is left that would.
func (p *planner) releaseHook(n *node) {
	if !n.terminating() || n.dependent || !slices.Contains(n.live.Finalizers, hookFinalizer) || !p.hasNoApplication(n) {
		return
	}
	if failure := n.entry.Exit.Failure; failure != nil && p.Now.Before(failure.RetryAt) {
		p.wakeAt(failure.RetryAt)
		return
	}
	step := p.step(model.OpDetach, n)
	step.Finalizers = []string{hookFinalizer}
	p.issue(step)
}

func (p *planner) hasNoApplication(n *node) bool {
	application, knowledge := p.application(n.app, n.live.Marks)
	p.awaiting(knowledge)
	return knowledge.Known && application == nil
}

func explainHookFinalizer(n *node) string {
	if failure := n.entry.Exit.Failure; failure != nil && failure.Message != "" {
		return "its Application is gone, and unwind could not take it off: " + failure.Message
	}
	return "Argo CD clears it when the sync that ran this hook ends; unwind does once it has removed the hook's app"
}
