//go:build soak

package soak

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"unwind/test/controlplane"
	"unwind/test/harness"
)

// Names in the tally.
const (
	deletions  = "deletions"
	wrong      = "deletions that were wrong"
	missed     = "deletions missed"
	unrecorded = "deletions that history lacks"
)

// readsToNotice is how many reads of Git may begin between a revert and a DELETE
// that was on its way. Fetching one commit can take two.
const readsToNotice = 4

// absence is a time in which Git did not declare an object; to is zero while it lasts.
type absence struct{ from, to time.Time }

// life is what Git has said of one name.
type life struct {
	// app declares it now, or is empty.
	app       string
	protected bool
	absences  []absence
	// known means that the daemon has been idle and undisturbed with the object
	// live under its last app. What came and went within one storm, it may never
	// have seen.
	known bool
}

// oracle judges by the commits, the audit log and the cluster. It uses none of
// the product's reasoning.
type oracle struct {
	t        *testing.T
	world    *harness.World
	counts   tally
	gitReads func(from, to time.Time) int
	lives    map[string]*life
	// names has each applied object that is not yet known to be gone, by UID.
	names  map[string]string
	judged map[controlplane.Request]bool
}

func newOracle(t *testing.T, w *harness.World, counts tally, gitReads func(from, to time.Time) int) *oracle {
	return &oracle{
		t: t, world: w, counts: counts, gitReads: gitReads,
		lives: map[string]*life{}, names: map[string]string{}, judged: map[controlplane.Request]bool{},
	}
}

// committed notes a commit that became visible between two times.
func (o *oracle) committed(declared map[string]declaration, began, ended time.Time) {
	for name, l := range o.lives {
		if _, stays := declared[name]; !stays && l.app != "" {
			l.app, l.absences = "", append(l.absences, absence{from: began})
		}
	}
	for name, d := range declared {
		l := o.lives[name]
		if l == nil {
			l = &life{protected: d.object.GetAnnotations()["argocd.argoproj.io/sync-options"] == "Prune=false"}
			o.lives[name] = l
		} else if l.app == "" {
			l.absences[len(l.absences)-1].to = ended
		}
		if app := d.app.GetName(); l.app != app {
			l.app, l.known = app, false
		}
	}
}

func (o *oracle) applied(live harness.Object) { o.names[string(live.GetUID())] = live.GetName() }

func (o *oracle) tidied(live harness.Object) { delete(o.names, string(live.GetUID())) }

func (o *oracle) settled() {
	for _, l := range o.lives {
		l.known = l.app != ""
	}
}

// leftovers gives what Git has dropped and the cluster still has.
func (o *oracle) leftovers(live map[string]harness.Object) (left []harness.Object) {
	for name, object := range live {
		if l := o.lives[name]; l != nil && l.app == "" {
			left = append(left, object)
		}
	}
	return left
}

// judge checks all that has happened since it was last called. The daemon is idle.
func (o *oracle) judge(live map[string]harness.Object) {
	sent := o.judgeRequests()
	o.judgeLosses(live, sent)
	for _, object := range o.leftovers(live) {
		switch l := o.lives[object.GetName()]; {
		case l.protected:
			o.counts["left: protected"]++
		case l.known:
			o.fail(missed, object.GetName(), "it is still there")
		default:
			o.counts["left: came and went within one storm"]++
		}
	}
}

// judgeRequests checks every new DELETE, refused or not, and gives their UIDs.
func (o *oracle) judgeRequests() map[string]bool {
	sent := map[string]bool{}
	for _, request := range o.world.Deletes() {
		if o.judged[request] {
			continue
		}
		o.judged[request], sent[request.UID] = true, true
		if !o.deletable(request.Name, request.Received) {
			o.fail(wrong, request.Name, fmt.Sprintf("%s at %s", request, request.Received.Format(time.StampMilli)))
		}
	}
	return sent
}

func (o *oracle) deletable(name string, at time.Time) bool {
	l := o.lives[name]
	if l == nil || l.protected {
		return false
	}
	for i, a := range l.absences {
		if at.Sub(a.from) >= grace && (a.to.IsZero() || o.readsWhileDeclared(l.absences[i:], at) <= readsToNotice) {
			return true
		}
	}
	return false
}

// readsWhileDeclared counts the reads of Git between absences, up to a time. A
// revert that was undone between two reads is one that no daemon could see.
func (o *oracle) readsWhileDeclared(absences []absence, until time.Time) (reads int) {
	for i, a := range absences {
		end := until
		if i+1 < len(absences) && absences[i+1].from.Before(until) {
			end = absences[i+1].from
		}
		if !a.to.IsZero() {
			reads += o.gitReads(a.to, end)
		}
	}
	return reads
}

// judgeLosses accounts for each object that is gone, and for the history.
func (o *oracle) judgeLosses(live map[string]harness.Object, sent map[string]bool) {
	recorded := map[string]int{}
	for _, item := range o.world.History().Items {
		recorded[string(item.UID)]++
	}
	for uid, name := range o.names {
		if object, found := live[name]; found && string(object.GetUID()) == uid {
			if recorded[uid] > 0 {
				o.fail("deletions that history made up", name, "it is still there")
			}
			continue
		}
		delete(o.names, uid)
		o.counts[deletions]++
		if recorded[uid] != 1 {
			o.fail(unrecorded, name, fmt.Sprintf("history has %s %d times", uid, recorded[uid]))
		}
		// A killed API server can lose the entry of a DELETE that it carried out.
		if l := o.lives[name]; !sent[uid] {
			o.counts["deletions that the audit log lacks"]++
			if l == nil || l.protected || len(l.absences) == 0 {
				o.fail(wrong, name, "it is gone")
			}
		}
	}
}

func (o *oracle) fail(count, name, detail string) {
	o.counts[count]++
	o.t.Errorf("%s: %s: %s\nin Git: %+v\n%s\n%q", count, name, detail, o.lives[name], o.logAbout(name),
		slices.DeleteFunc(o.world.Writes(), func(r controlplane.Request) bool { return r.Name != name }))
}

// logAbout gives the commits that added or removed a name.
func (o *oracle) logAbout(name string) string {
	return o.world.Repo.Git("log", "--format=%h %cI %s", "-G", "name: "+name+"$")
}
