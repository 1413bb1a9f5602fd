package sim

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"unwind/engine/model"
	"unwind/engine/plan"
)

// TestMain plays a fixed set of histories, unless rapid's flags ask for others.
func TestMain(m *testing.M) {
	if !slices.ContainsFunc(os.Args, func(arg string) bool { return strings.Contains(arg, "-rapid.") }) {
		os.Args = append(os.Args, "-rapid.checks=1000", "-rapid.seed=1", "-rapid.nofailfile")
	}
	flag.Parse()
	debug.SetGCPercent(800) // The heap is tiny, and short-lived.
	os.Exit(m.Run())
}

var (
	shards     = flag.Int("shards", 1, "how many sets of -rapid.checks histories to play, in parallel")
	firstShard = flag.Int("first-shard", 0, "the number of the first set; each number gives other histories")
)

func TestHistories(t *testing.T) {
	for shard := *firstShard; shard < *firstShard+*shards; shard++ {
		t.Run(fmt.Sprint("shard", shard), func(t *testing.T) {
			t.Parallel()
			playShard(t, uint32(shard))
		})
	}
}

func playShard(t *testing.T, shard uint32) {
	met := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		// Each number seeds one event, so a failure shrinks by leaving events out.
		events := rapid.SliceOfN(rapid.Uint32(), 0, 20)
		start, seeds := rapid.Uint32().Draw(t, "start"), slices.Concat(events.Draw(t, "early"), events.Draw(t, "late"))
		(&history{t: t, met: met}).play(start^shard*0x85ebca6b, seeds)
		met["histories"]++
	})
	t.Log(met)
	if t.Failed() || met["histories"] < 1000 {
		return
	}
	// A simulation that never gets this far proves nothing.
	for _, what := range []string{
		"deleted Application", "deleted ApplicationSet", "deleted Namespace", "deleted CustomResourceDefinition", "deleted Widget",
		"deleted PersistentVolumeClaim", "a precondition failed", "a write failed", "an old id was refused", "an old id was accepted",
		"protected", "claimed", "replaced", "grace", "paused", "unreadable",
		"argocd-behind", "sync-window", "replacement", "in-use", "confirm", "blast-radius", "empty", "history", "data", "collateral", "needed", "orphan",
	} {
		if met[what] == 0 {
			t.Errorf("no history met %q", what)
		}
	}
}

// history is one world, what happens to it, and its judge.
type history struct {
	*World
	t      interface{ Fatalf(string, ...any) }
	random *rand.Rand
	judge  *oracle
	story  []func() string
	met    map[string]int
	// deleted are the objects that unwind has deleted since it last lost its store.
	deleted []*Object
	// flaky means that writes fail now and then.
	flaky bool
	// read is a plan that a person has read, and not approved yet.
	read *shown
}

func (h *history) play(start uint32, events []uint32) {
	h.begin(start)
	for _, seed := range events {
		// rapid favours small numbers, which must not mean the same event in every world.
		h.happen(seed ^ start*0x9e3779b1)
	}
	h.finish()
}

func (h *history) seed(seed uint32) {
	h.random = rand.New(rand.NewPCG(uint64(seed), 0x9e3779b97f4a7c15))
}

func (h *history) oneIn(n int) bool { return h.random.IntN(n) == 0 }

func pick[T any](h *history, from ...T) (chosen T) {
	if len(from) > 0 {
		chosen = from[h.random.IntN(len(from))]
	}
	return chosen
}

func (h *history) tell(format string, args ...any) {
	h.story = append(h.story, func() string { return fmt.Sprintf(format, args...) })
}

func (h *history) fail(format string, args ...any) {
	var story strings.Builder
	for _, line := range h.story {
		story.WriteString(line() + "\n")
	}
	h.t.Fatalf("%s\nFAULT: %s", &story, fmt.Sprintf(format, args...))
}

func (h *history) poll() {
	h.tell("unwind polls Git")
	h.Unwind.Poll()
	h.judge.poll()
}

func (h *history) plan() *plan.Plan {
	h.judge.witness(false)
	p := h.Unwind.Plan()
	for _, item := range p.Items {
		h.met[string(item.Reason)]++
	}
	h.checkOrder(p)
	return p
}

// checkOrder fails if what an item waits for does not come before it, as in a cycle.
func (h *history) checkOrder(p *plan.Plan) {
	for _, item := range p.Items {
		for _, uid := range item.After {
			at := slices.IndexFunc(p.Items, func(other model.Item) bool { return other.UID == uid })
			if at < 0 || p.Items[at].Order > item.Order {
				h.fail("%s waits for %s, which is not before it in the plan", item.Ref, uid)
			}
		}
	}
}

// act sends the steps of the last plan that are due, each judged first, and gives how
// many there were. A daemon that dies records no result.
func (h *history) act(meanwhile func([]model.Step), dies bool) int {
	steps := h.Unwind.due(h.poll)
	if h.Unwind.engine.Intend(h.Now, steps) != nil {
		return 0
	}
	if meanwhile != nil {
		meanwhile(steps)
	}
	var results []model.Result
	for _, s := range steps {
		if dies && h.oneIn(3) {
			break
		}
		results = append(results, h.send(s))
	}
	if !dies && len(results) > 0 {
		h.judge.witness(false)
		h.Unwind.Record(results)
	}
	return len(steps)
}

// send runs one step. On a flaky connection it can be refused, or time out before or after it took effect.
func (h *history) send(s model.Step) model.Result {
	if h.flaky && h.oneIn(3) {
		h.met["a write failed"]++
		return model.Result{Step: s, Outcome: pick(h, model.Failed, model.Refused, model.Forbidden, model.Withdrawn), Message: "no"}
	}
	o := h.Cluster.Admits(s)
	if o == nil {
		h.met["a precondition failed"]++
		return h.Cluster.Send(s)
	}
	h.tell("unwind %s %s (%s)", [...]string{"DELETES", "DELETES, orphaning,", "rescues", "detaches"}[s.Op], s.Ref, s.UID)
	if why := h.judge.judge(s, o); why != "" {
		h.fail("%s: %s", s.Ref, why)
	}
	if s.Op == model.OpDelete || s.Op == model.OpOrphan {
		h.deleted = append(h.deleted, o)
		h.met["deleted "+o.Kind]++
	}
	result := h.Cluster.Send(s)
	if h.flaky && h.oneIn(3) {
		h.tell("the answer is lost")
		result.Outcome, result.Message = model.Failed, "timeout"
	}
	return result
}

// drain lets unwind and the cluster go on until neither can, and gives the last plan.
func (h *history) drain() *plan.Plan {
	for range 60 {
		p := h.plan()
		if len(p.Steps) == 0 && !p.Reading {
			return p
		}
		if h.act(nil, false) == 0 && len(p.Steps) > 0 {
			h.Now = h.Now.Add(10 * time.Second) // The reconciler is backing off.
		}
		h.Cluster.Reconcile()
	}
	p := h.plan()
	h.fail("unwind never rests: reading %t, steps %v, items %v", p.Reading, p.Steps, p.Items)
	return nil
}

// finish ends every fault and approves every hold, after which all that was removed must go.
func (h *history) finish() {
	h.tell("-- every fault ends")
	h.Git.Down, h.Cluster.Faults, h.Cluster.Sticky, h.flaky = false, Faults{}, false, false
	h.Unwind.Commit(&model.Changes{Resume: true})
	h.Cluster.badImages = false
	h.endArgoCDsTroubles()
	h.repairGit()
	for round := 0; ; round++ {
		h.Argo.SyncAll()
		h.syncByHand()
		h.poll()
		p := h.drain()
		left := h.judge.unfinished(p.Items)
		if left == "" {
			break
		} else if round == 12 {
			h.fail("%s", left)
		}
		if round > 0 {
			// Once Argo CD is at rest, a wait for it must end by itself, unless the object may stay anyway.
			atRest := h.judge.argoCDIsAtRest()
			h.approveNow(slices.DeleteFunc(slices.Clone(p.Items), func(item model.Item) bool {
				o := h.Cluster.Get(item.Ref)
				return atRest && waitsForArgoCD(item.Reason) && o != nil && !h.judge.excused(o, 0)
			}))
			h.drain()
		}
		for _, o := range h.Cluster.objects {
			if o.terminating() && slices.Contains(o.Finalizers, WidgetFinalizer) {
				h.tell("a person releases %s", o.Ref)
				h.Cluster.Edit(o, func(o *Object) { o.Finalizers = nil })
			}
		}
		h.Now = h.Now.Add(Grace + time.Second)
	}
	for _, o := range h.deleted {
		recorded := func(e model.Event) bool { return e.Type == model.EventDeleted && e.UID == o.UID }
		if h.Cluster.Get(o.Ref) != o && !slices.ContainsFunc(h.Unwind.Journal, recorded) {
			h.fail("the journal lacks the deletion of %s", o.Ref)
		}
	}
}
