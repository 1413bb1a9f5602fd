//go:build peers

package peers

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"unwind/test/harness"
	"unwind/test/peers/internal/history"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first differential history")
	histories = flag.Uint64("histories", 20, "how many differential histories to play")
	onlySeeds = flag.String("seeds", "", "the seeds to play instead, separated by commas")
)

const (
	stepsInHistory = 4
	// Every unwind watches every Application, so more at once would cost more each.
	historiesAtOnce = 12
)

// TestDifferential plays random histories to twin apps, of which Argo CD prunes
// and cascades one and unwind the other, and compares them after each step.
func TestDifferential(t *testing.T) {
	checkRowsAreDocumented(t)
	total := &tally{accepted: map[string]int{}}
	playAll := func(seeds []uint64, shared *outages) {
		var group errgroup.Group
		group.SetLimit(historiesAtOnce)
		for _, seed := range seeds {
			group.Go(func() error {
				defer shared.leave()
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { newPlay(t, history.Generate(seed, stepsInHistory), shared, total).run() })
				return nil
			})
		}
		must(t, group.Wait())
	}
	playAll(slices.DeleteFunc(seeds(t), hasOutage), newOutages(0))
	for chunk := range slices.Chunk(slices.DeleteFunc(seeds(t), func(seed uint64) bool { return !hasOutage(seed) }), historiesAtOnce) {
		playAll(chunk, newOutages(len(chunk)))
	}
	t.Logf("RESULT beside Argo CD %s: %s", argo.Version, total)
	if total.byUnwind == 0 {
		t.Error("unwind deleted nothing, so nothing was judged")
	}
}

func hasOutage(seed uint64) bool {
	return slices.ContainsFunc(history.Generate(seed, stepsInHistory).Steps, func(s history.Step) bool { return s.RepoServerDown })
}

func seeds(t *testing.T) (seeds []uint64) {
	if *onlySeeds != "" {
		must(t, json.Unmarshal([]byte("["+*onlySeeds+"]"), &seeds))
		return seeds
	}
	for i := range *histories {
		seeds = append(seeds, *firstSeed+i)
	}
	return seeds
}

// play is one history, being played.
type play struct {
	*world
	history         history.History
	argo, unwind    twin
	apps, workloads *mirror
	daemon          *harness.Daemon
	outages         *outages
	judge           *judge
	total           *tally

	step    history.Step
	commits []string
	files   map[string]string
	// overrides has the apps as their live Applications were last patched.
	overrides map[string]history.App
	// refreshed has what each app was last compared with.
	refreshed map[types.UID]string
	// repeated counts the syncs that lost a race within Argo CD.
	repeated int
}

func newPlay(t *testing.T, h history.History, shared *outages, total *tally) *play {
	w := emptyWorld(t)
	p := &play{world: w, history: h, outages: shared, total: total,
		apps: newMirror(w, w.App("any"), w.AppSet("any")), workloads: newMirror(w, w.workloadKinds()...),
		overrides: map[string]history.App{}, refreshed: map[types.UID]string{}}
	p.argo = twin{w, argoSide, w.Unique("twin"), true, func(history.App) bool { return true }}
	p.unwind = twin{w, unwindSide, w.NS, h.ArgoPrunes, func(app history.App) bool { return app.Finalizer && !h.ArgoPrunes }}
	p.judge = newJudge(h, p.argo, p.unwind)
	w.Apply(harness.Namespace(p.argo.namespace))
	w.Config.Sources[0].Path, w.Config.Sources[0].Namespace = p.unwind.path(history.Root), w.NS
	w.Config.Interval = "1h"
	w.Config.Safety.MaxApps, w.Config.Safety.MaxObjects = 1000, 1000
	return p
}

func (p *play) run() {
	defer func() {
		if p.t.Failed() {
			p.t.Log(p.story())
		}
		p.total.add(p)
	}()
	for _, step := range p.history.Steps {
		if step.RepoServerDown {
			must(p.t, p.outages.during(func() { p.playStep(step) }))
		} else {
			p.playStep(step)
		}
		if p.t.Failed() || p.judge.parted != "" {
			return
		}
	}
}

func (p *play) story() string {
	text := fmt.Sprintf("the story so far (Argo CD prunes for both twins: %t):\n", p.history.ArgoPrunes)
	for i, step := range p.history.Steps[:len(p.commits)] {
		text += fmt.Sprintf("%d. %.7s %s\n", i+1, p.commits[i], strings.Join(step.Story, "\n   "))
	}
	return text
}

func (p *play) playStep(step history.Step) {
	before := p.step
	if p.step = step; step.RepoServerDown || before.RepoServerDown {
		clear(p.refreshed)
	}
	p.applyProjects(before)
	p.patchLiveApplications()
	p.commit()
	if p.daemon == nil {
		for _, t := range []twin{p.argo, p.unwind} {
			p.Apply(t.application(step.Apps[history.Root], nil))
			p.apps.note(p.Get(t.named(history.Root)).Unstructured, false)
		}
		p.daemon = p.Start()
	}
	if step.Confirms {
		p.confirm()
	}
	for _, app := range step.Syncs {
		p.syncByHand(app)
	}
	p.compare()
}

func (p *play) applyProjects(before history.Step) {
	for name, project := range p.step.Projects {
		if old, found := before.Projects[name]; !found || fmt.Sprint(old) != fmt.Sprint(project) {
			p.Apply(p.project(name, project))
			clear(p.refreshed)
		}
	}
}

func (p *play) patchLiveApplications() {
	wanted := maps.Clone(p.step.Apps)
	if last := len(p.commits) == len(p.history.Steps)-1; last {
		// An Application that Git has removed can still be live.
		for name := range p.overrides {
			wanted[name] = p.step.Apps[name]
		}
	}
	for name, app := range wanted {
		old := p.overrides[name]
		p.overrides[name] = app
		for _, t := range []twin{p.argo, p.unwind} {
			if app.LivePin != old.LivePin {
				revision := "null"
				if app.LivePin > 0 {
					revision = `"` + p.commits[app.LivePin-1] + `"`
				}
				p.apps.patch(t.named(name), `{"spec":{"source":{"targetRevision":`+revision+`}}}`)
			}
			if app.Skipped != old.Skipped {
				value := map[bool]string{true: `"true"`, false: "null"}[app.Skipped]
				p.apps.patch(t.named(name), `{"metadata":{"annotations":{"`+skipAnnotation+`":`+value+`}}}`)
			}
		}
	}
}

// commit makes a commit even if no file changes, since without self-heal Argo CD
// syncs each revision only once.
func (p *play) commit() {
	files := p.argo.files(p.step.State, p.commits)
	maps.Copy(files, p.unwind.files(p.step.State, p.commits))
	var changed []string
	for path := range p.files {
		if files[path] == "" {
			changed = append(changed, path)
			p.Repo.Remove(path)
		}
	}
	for path, content := range files {
		if p.files[path] != content {
			changed = append(changed, path)
			p.Repo.Write(path, content)
		}
	}
	p.files = files
	p.forgetRefreshes(changed)
	p.commits = append(p.commits, p.Repo.Commit(fmt.Sprint("Step ", len(p.commits)+1)))
	p.cacheRefs()
}

// cacheRefs answers each request for the list of refs without starting Git.
func (p *play) cacheRefs() {
	refs := "001e# service=git-upload-pack\n0000" + p.Repo.Git("upload-pack", "--stateless-rpc", "--advertise-refs", ".")
	p.git.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/info/refs") {
			return false
		}
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		_, _ = io.WriteString(w, refs)
		return true
	})
}

// confirm annotates every Application. The time is in whole seconds, and must be
// neither before the deletion was asked for nor in the future.
func (p *play) confirm() {
	clear(p.refreshed)
	now := time.Now().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(now))
	for _, app := range p.apps.list() {
		p.apps.patch(app.Object, `{"metadata":{"annotations":{"`+approvedAnnotation+`":"`+now.UTC().Format(time.RFC3339)+`"}}}`)
	}
}

// syncByHand does what `argocd app sync` does, to both twins or to neither.
func (p *play) syncByHand(name string) {
	apps := p.settleArgoCD()
	twins := []twin{p.argo, p.unwind}
	for _, t := range twins {
		if app, found := t.snapshot(apps).standing()[name]; !found || app.Operation != nil || app.skipped() {
			return
		}
	}
	for _, t := range twins {
		app := t.snapshot(apps)[name]
		options, _ := json.Marshal(app.Spec.SyncPolicy.SyncOptions)
		p.apps.patch(app.Object, fmt.Sprintf(
			`{"operation":{"initiatedBy":{"username":"test"},"sync":{"prune":%t,"syncOptions":%s}},"status":{"operationState":null}}`, t.prunes, options))
	}
}

// compare waits until the twins have settled with every difference explained. An
// unexplained one may be unwind or Argo CD lagging, so it fails only if it lasts.
func (p *play) compare() {
	p.t.Helper()
	for pause := 250 * time.Millisecond; ; pause *= 2 {
		p.repeatRacedSyncs(p.settleArgoCD())
		report := p.settleUnwind()
		// What unwind deleted can give Argo CD more to do.
		apps := p.settleArgoCD()
		verdict := p.judge.weigh(len(p.commits), p.argo.readSnapshot(apps), p.unwind.readSnapshot(apps), report)
		if len(verdict.faults) == 0 {
			p.judge.accept(verdict)
			return
		}
		if pause > harness.Patience/16 {
			p.judge.accept(verdict)
			p.t.Errorf("after step %d:\n%s", len(p.commits), strings.Join(verdict.faults, "\n"))
			return
		}
		if time.Sleep(pause); pause == 2*time.Second {
			// Argo CD would refresh every app in the end.
			clear(p.refreshed)
		}
	}
}

// tally counts what the histories did.
type tally struct {
	mu                                                   sync.Mutex
	histories, failed, parted, steps, byUnwind, repeated int
	// gone counts what has left both twins, whoever deleted it.
	gone     int
	accepted map[string]int
}

func (t *tally) add(p *play) {
	deleted := len(p.accepted(p.User.Name, "delete", time.Time{}))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.histories++
	t.steps += len(p.commits)
	t.byUnwind += deleted
	t.repeated += p.repeated
	t.gone += p.judge.gone
	if p.t.Failed() {
		t.failed++
	} else if p.judge.parted != "" {
		t.parted++
		p.t.Logf("ended after step %d of %d: %s", len(p.commits), len(p.history.Steps), p.judge.parted)
	}
	for difference := range p.judge.everAccepted {
		t.accepted[difference.row]++
	}
}

func (t *tally) String() string {
	text := fmt.Sprintf("%d histories (%d failed, %d ended early), %d steps, %d objects gone from both twins, %d DELETEs by unwind, %d syncs repeated",
		t.histories, t.failed, t.parted, t.steps, t.gone, t.byUnwind, t.repeated)
	for _, row := range slices.Sorted(maps.Keys(t.accepted)) {
		text += fmt.Sprintf("\nRESULT %4d spared by unwind: %s", t.accepted[row], row)
	}
	return text
}
