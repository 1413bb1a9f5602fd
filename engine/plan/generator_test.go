package plan_test

import (
	"strings"
	"testing"
	"time"

	"unwind/engine/model"
	"unwind/engine/plan"
	"unwind/test/sim"
)

var (
	withFleet   = dirs{"root": {anchor, sim.CreateOnlySet("fleet")}, "fleet-1": {cfg}, "fleet-2": {stays}}
	dropFleet1  = dirs{"fleet-1": nil}
	fleet1Waits = verdicts{"Application fleet-1": "wait argocd-behind", "ConfigMap cfg": "wait argocd-behind"}
)

func TestASetThatDeletesNoAppMustBeAbleToReadTheCommit(t *testing.T) {
	repoServerDown := func(down bool) action { return func(w *sim.World) { w.Argo.RepoServerDown = down } }
	check(t, map[string]scenario{
		"Argo CD has read the commit": {
			before: withFleet, commit: dropFleet1,
			want: verdicts{"Application fleet-1": deleted, "ConfigMap cfg": deleted},
		},
		"Argo CD has not looked yet": {
			before: withFleet, commit: dropFleet1, lagging: true,
			want: fleet1Waits, says: "such as Application argocd/fleet-2", endedBy: (*sim.World).Catchup,
		},
		"the repo-server is down, and the set reports no error": {
			before: withFleet, setup: repoServerDown(true), commit: dropFleet1,
			want: fleet1Waits, says: "Failed to load target state", endedBy: all(repoServerDown(false), (*sim.World).Catchup),
		},
		"it has read only an earlier change to the set": {
			before: withFleet, lagging: true,
			then: all(unseen(dirs{"root": {anchor, sim.CreateOnlySet("fleet").Spec(func(s *sim.AppSpec) { s.Preserve = true })}}),
				func(w *sim.World) { w.Git.Commit(dropFleet1) }, poll),
			want: fleet1Waits, endedBy: (*sim.World).Catchup,
		},
		"a person approves only the wait for Git": {
			before: withFleet, commit: dropFleet1, lagging: true, then: all(func(w *sim.World) { w.Git.Down = true }, poll, approve),
			want: fleet1Waits, says: "cannot tell whether the controller", endedBy: all(heal, (*sim.World).Catchup),
		},
		"a person approves": {before: withFleet, commit: dropFleet1, lagging: true, want: fleet1Waits, endedBy: approve},
	})
}

func TestWhichComparisonsShowThatAGeneratorCanReadTheCommit(t *testing.T) {
	type change = func(app *model.LiveApp, removed time.Time)
	asksFor := func(revision string) change {
		return func(app *model.LiveApp, _ time.Time) {
			app.Spec.Sources[0].Revision, app.ComparedSources = revision, nil
		}
	}
	inAnotherRepository := func(comparedAfter time.Duration, compareError string) change {
		return func(app *model.LiveApp, removed time.Time) {
			app.Spec.Sources[0].RepoURL, app.ComparedSources = "https://git.example.com/charts.git", nil
			app.ReconciledAt, app.CompareError = removed.Add(comparedAfter), compareError
		}
	}
	for name, c := range map[string]struct {
		// change is made to every Application, after each has been compared with the commit.
		change change
		// waits is part of the wait's detail, or empty if the app goes.
		waits string
	}{
		"they ask for HEAD by name": {asksFor("HEAD"), ""},
		"they follow another branch, which may have had the commit for days": {asksFor("staging"), "not compared any Application successfully"},
		"they were compared with other sources": {func(app *model.LiveApp, _ time.Time) {
			app.ComparedSources = []model.Source{{RepoURL: sim.Repo, Revision: "staging"}}
		}, "not yet compared any Application with it"},
		"they report a comparison error": {func(app *model.LiveApp, _ time.Time) { app.CompareError = "the commit is not signed" }, "not signed"},
		"only another of their sources has that revision": {func(app *model.LiveApp, _ time.Time) {
			app.Spec.Sources, app.ComparedSources = append([]model.Source{{RepoURL: sim.Repo, Revision: "staging"}}, app.Spec.Sources...), nil
			app.Compared = append(app.Compared, "c0")
		}, "not yet compared any Application with it"},
		"only the generator reads the repository, and they were compared since":  {inAnotherRepository(time.Second, ""), ""},
		"only the generator reads the repository, and they were compared before": {inAnotherRepository(-time.Second, ""), "not compared any Application successfully"},
		"only the generator reads the repository, and their comparisons fail":    {inAnotherRepository(time.Second, "connection refused"), "not compared any Application successfully"},
	} {
		t.Run(name, func(t *testing.T) {
			in := scenario{before: withFleet, commit: dropFleet1}.play(false).Unwind.Input()
			for application := range in.Live.Table(model.Need{Cluster: sim.ClusterID, Depth: model.Full, Kind: model.KindApplication}).In("") {
				c.change(application.Detail.App, in.Now)
			}
			p := plan.Make(in)
			got := verdictsOf(p)["Application fleet-1"]
			if c.waits == "" && got != deleted || c.waits != "" && (got != "wait argocd-behind" || !strings.Contains(details(p), c.waits)) {
				t.Errorf("want a wait that says %q, but got:\n%s", c.waits, details(p))
			}
		})
	}
}

func TestASetIsHeldWhileItOwnsAnApplicationThatUnwindNeverSaw(t *testing.T) {
	// Argo CD generates fleet-3, and unwind does not read Git before the set has left it.
	generatedUnseen := func(w *sim.World) {
		w.Git.Commit(dirs{"fleet-3": {api}})
		w.Argo.SyncAll()
		w.Git.Commit(dirs{"root": {anchor}})
	}
	removal := verdicts{"Application fleet-1": deleted, "Application fleet-2": deleted, "ConfigMap cfg": deleted, "ConfigMap stays": deleted, "ApplicationSet fleet": "hold confirm"}
	check(t, map[string]scenario{
		"it is approved": {before: withFleet, setup: generatedUnseen, want: removal, says: "it owns Application argocd/fleet-3", endedBy: approve},
	})
	w := scenario{before: withFleet, setup: generatedUnseen}.play(false)
	all(commit(withFleet), commit(dirs{"root": {anchor}}), run)(w)
	if w.Cluster.Get(sim.App("fleet-3").Ref()) != nil || w.Cluster.Get(api.Ref()) != nil {
		t.Errorf("fleet-3 is left after the advice was followed:\n%s", details(w.Unwind.Plan()))
	}
}
