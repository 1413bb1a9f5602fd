//go:build peers

package peers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"unwind/engine/model"
	"unwind/test/harness"
	"unwind/test/peers/argocd"
	"unwind/test/peers/internal/history"
)

// judge compares the twins of one history. What Argo CD's twin has lost is what
// may be deleted; the history serves only to explain why unwind spared something.
type judge struct {
	history history.History
	// twin is unwind's, and argoTwin is Argo CD's.
	twin, argoTwin twin
	// argo and unwind are the twins after the last step.
	argo, unwind snapshot
	// lastInArgo is each object as Argo CD's twin last had it.
	lastInArgo snapshot
	// report is what unwind said after the last step.
	report harness.Report
	// spared has the row that explains each difference that the last step left.
	spared       map[string]string
	everAccepted map[acceptance]bool
	gone         int
	// parted says why the twins can be compared no further.
	parted string
}

type acceptance struct{ name, row string }

type verdict struct {
	steps        int
	step         history.Step
	argo, unwind snapshot
	report       harness.Report
	spared       map[string]string
	faults       []string
}

func newJudge(h history.History, argo, unwind twin) *judge {
	return &judge{history: h, twin: unwind, argoTwin: argo, lastInArgo: snapshot{}, everAccepted: map[acceptance]bool{}}
}

// weigh judges the twins after so many steps.
func (j *judge) weigh(steps int, argo, unwind snapshot, report harness.Report) verdict {
	v := verdict{steps: steps, step: j.history.Steps[steps-1], argo: argo, unwind: unwind, report: report, spared: map[string]string{}}
	inArgo, inUnwind := argo.standing(), unwind.standing()
	for _, name := range slices.Sorted(maps.Keys(inArgo)) {
		kept, before := inArgo[name], j.unwind.standing()[name]
		now, found := inUnwind[name]
		// Each sync makes its hooks again, and only Argo CD's twin syncs in order to prune.
		isHook := kept.GetAnnotations()[hookAnnotation] != ""
		switch {
		case before.Unstructured == nil && (found || isHook):
		case !found && j.prunedByArgoCD(name, steps):
		case !found && (before.Unstructured != nil || j.twin.deletedBy(j.twin.w.User.Name, name) || j.twin.deletedBy(argocd.User, name)):
			v.faults = append(v.faults, fmt.Sprintf("WRONG: %s was deleted, and Argo CD kept it", name))
		case !found:
			// An app that lives for only a moment may deploy in just one twin, and leave something behind there.
			if !j.history.PastOf(name, steps).AppRemoved {
				v.faults = append(v.faults, fmt.Sprintf("MISSING: %s is only in Argo CD's twin", name))
			}
		case now.GetUID() != before.GetUID() && !isHook && j.argo.holds(name, kept) && !j.prunedByArgoCD(name, steps):
			v.faults = append(v.faults, fmt.Sprintf("WRONG: %s was deleted and made again, and Argo CD kept it", name))
		}
	}
	pastOf := func(name string) history.Past { return j.history.PastOf(name, steps) }
	orphans := sync.OnceValue(func() harness.Report { return j.twin.w.Report("orphans") })
	for _, name := range slices.Sorted(maps.Keys(inUnwind)) {
		if _, found := inArgo[name]; found {
			continue
		}
		d := difference{
			name: name, Past: pastOf(name), pastOf: pastOf, state: v.step, twin: unwind, report: report, orphans: orphans,
			steps: j.history.Steps[:steps], inArgo: j.lastInArgo[name], earlier: j.spared[name],
		}
		// Argo CD's twin may be between two runs of a hook, or not have reached it yet.
		if d.Declared && inUnwind[name].GetAnnotations()[hookAnnotation] != "" {
			continue
		}
		// Argo CD deleted nothing if its twin never had the object, and is still in the sync that would apply it.
		if d.Declared && d.inArgo.Unstructured == nil && d.anyAbove(func(app history.App) bool { return argo[app.Name].Operation != nil }) {
			continue
		}
		d.item, _ = report.Find(inUnwind[name].Object)
		if d.item.Is("hold/project") && j.ranOnlyInUnwindsTwin(inUnwind[name], d) {
			continue
		}
		itemBefore, _ := j.report.Find(inUnwind[name].Object)
		d.wasProtected = itemBefore.Is("keep/protected")
		if row := cmp.Or(explain(d), j.explainByOrder(d)); row != "" {
			v.spared[name] = row
		} else {
			v.faults = append(v.faults, fmt.Sprintf("LEFT: Argo CD deleted %s, and unwind says %s/%s: %s", name, d.item.Action, d.item.Reason, d.item.Detail))
		}
	}
	return v
}

// explainByOrder is for an object that waits only for its turn. It is spared for the same reason
// as the object that is not moving ahead of it, or else for the reason that first put it off.
func (j *judge) explainByOrder(d difference) string {
	ahead, report := d.item, d.report
	for range report.Items {
		next := slices.IndexFunc(report.Items, func(item model.Item) bool { return len(ahead.After) > 0 && item.UID == ahead.After[0] })
		if !ahead.Is("delete/removed") || next < 0 {
			break
		}
		ahead.Item = report.Items[next]
	}
	for name, o := range d.twin {
		if !d.item.Is("delete/removed") || ahead.Is("delete/removed") || o.GetUID() != types.UID(ahead.UID) {
			continue
		}
		first := d
		first.name, first.Past, first.item, first.blocksOthers = name, d.pastOf(name), ahead, true
		first.inArgo, first.earlier, first.wasProtected = j.lastInArgo[name], j.spared[name], false
		return cmp.Or(explain(first), d.earlier)
	}
	return ""
}

// ranOnlyInUnwindsTwin reports whether Argo CD's twin never had a delete hook, and so did not delete it. A parent's sync puts the cascade
// finalizer in place of the hooks' finalizers there, and Argo CD does not restore those while the project forbids the app's destination.
func (j *judge) ranOnlyInUnwindsTwin(o live, d difference) bool {
	return strings.HasSuffix(o.GetAnnotations()[hookAnnotation], "Delete") && d.inArgo.Unstructured == nil && !j.argoTwin.deletedBy(argocd.User, d.name)
}

// prunedByArgoCD reports whether Argo CD, and not unwind, has deleted an object
// from unwind's twin: where it prunes for both, a move is a race between two apps.
func (j *judge) prunedByArgoCD(name string, steps int) bool {
	return j.history.ArgoPrunes && j.history.PastOf(name, steps).Moved && j.twin.deletedBy(argocd.User, name) && !j.twin.deletedBy(j.twin.w.User.Name, name)
}

func (s snapshot) holds(name string, o live) bool {
	held, found := s[name]
	return found && held.GetUID() == o.GetUID()
}

// accept makes a verdict the starting point of the next step.
func (j *judge) accept(v verdict) {
	for name := range j.unwind.standing() {
		_, inArgo := v.argo.standing()[name]
		if _, inUnwind := v.unwind.standing()[name]; !inArgo && !inUnwind {
			j.gone++
		}
	}
	j.argo, j.unwind, j.report, j.spared = v.argo, v.unwind, v.report, v.spared
	maps.Copy(j.lastInArgo, v.argo)
	for name, row := range v.spared {
		j.everAccepted[acceptance{name, row}] = true
	}
	for name := range v.spared {
		// unwind's twin will lose this app later, under whatever its project allows by then.
		if past := j.history.PastOf(name, v.steps); past.IsApp && !past.Declared && restricts(v.step.Projects[past.App.Project]) {
			j.parted = fmt.Sprintf("Argo CD deleted %s while its project forbade some objects, and unwind is still waiting", name)
		}
	}
	for name, kept := range v.argo.standing() {
		// unwind's twin of this app can still sync, and so lose a protection that only an unfinished sync had left on.
		past := j.history.PastOf(name, v.steps)
		isOutdated := func(option string) bool { return kept.hasOption(option) && !slices.Contains(past.Options, option) }
		if past.AppRemoved && v.spared[past.Above[0].Name] != "" && (isOutdated(history.HelmKeep) || isOutdated("Delete=false")) {
			j.parted = fmt.Sprintf("Argo CD's cascade spared %s for an option that Git has taken off, and unwind's twin can still sync", name)
		}
	}
	for name, app := range v.argo {
		// Such a sync holds up all later ones, and unwind's twin has no such sync.
		message := app.Status.OperationState.Message
		if app.Operation != nil && (strings.Contains(message, "waiting for deletion of") && !v.step.AwaitsConfirmation || strings.Contains(message, awaitsHealth)) {
			j.parted = fmt.Sprintf("Argo CD's %s is %s", name, message)
		}
	}
}

func restricts(project history.Project) bool {
	return project.ForbidsSecrets || project.ForbidsNamespace
}
