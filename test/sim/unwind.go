package sim

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"unwind/engine/apps"
	"unwind/engine/model"
	"unwind/engine/plan"
	"unwind/engine/track"
)

// Grace is the grace period that a new world has.
const Grace = 5 * time.Minute

// Unwind stands in for the daemon's loop and executor, around the real rules.
type Unwind struct {
	Rules     model.Rules
	Roots     []apps.Root
	Inventory *model.Inventory
	Journal   []model.Event
	// Lazy answers a read only once a plan has asked for it, as the daemon does.
	Lazy bool
	// Commits counts the writes to the store.
	Commits int

	w        *World
	expander *apps.Expander
	tree     *model.Tree
	asked    map[model.Need]bool
	intents  map[model.UID][]model.Ref
	// faults are those under which every object was last tracked.
	faults Faults
}

func newUnwind(w *World) *Unwind {
	u := &Unwind{
		w: w, Inventory: model.NewInventory(),
		Roots: []apps.Root{{Name: Source, Sources: []model.Source{{RepoURL: Repo, Path: "root"}}, Namespace: ArgoNamespace}},
		Rules: model.Rules{
			ArgoNamespace: ArgoNamespace,
			Safety:        model.Safety{Grace: Grace, MaxApps: 5, MaxObjects: 200, Window: time.Hour, StuckAfter: 2 * time.Minute},
		},
	}
	u.forget()
	return u
}

// forget drops all that is only in memory.
func (u *Unwind) forget() {
	u.expander, u.tree, u.asked = apps.New(u.Inventory), nil, map[model.Need]bool{}
}

// Restart keeps only the inventory, through the JSON form in which it is stored, and looks at Git.
func (u *Unwind) Restart() {
	old := u.Inventory
	u.Inventory = model.NewInventory()
	u.Inventory.Apply(&model.Changes{
		Entries: reread(old.Entries), Apps: reread(old.Apps), Removals: reread(old.Removals), Clusters: old.Clusters, Pause: old.Paused,
	})
	u.forget()
	u.Look()
}

func reread[K comparable, V any](records map[K]*V) map[K]*V {
	records = maps.Clone(records)
	for key, record := range records {
		stored, err := json.Marshal(record)
		records[key] = new(V)
		if err == nil {
			err = json.Unmarshal(stored, records[key])
		}
		if err != nil {
			panic(err)
		}
	}
	return records
}

// Commit writes to the store.
func (u *Unwind) Commit(changes *model.Changes) {
	if !changes.Empty() {
		u.Inventory.Apply(changes)
		u.Journal = append(u.Journal, changes.Journal...)
		u.Commits++
	}
}

// live gives what unwind knows of the cluster. It always watches Argo CD's kinds and those that Git declares.
func (u *Unwind) live() model.Live {
	return model.Live{ClusterID: u.w.Cluster.live(func(n model.Need) bool {
		return !u.Lazy || u.asked[n] || n.Kind.Group == model.KindApplication.Group
	})}
}

// Look reads Git and tracks.
func (u *Unwind) Look() {
	u.w.Now = u.w.Now.Add(time.Second)
	live := u.live()
	home := apps.Home{Knowledge: model.Knowledge{Known: true}, Objects: map[model.Ref]*model.Object{}, Steady: true}
	for _, kind := range []model.GroupKind{model.KindApplication, model.KindApplicationSet, model.KindAppProject} {
		table := live.Table(need(model.Full, kind))
		if !table.Known {
			home.Knowledge = table.Knowledge
		}
		for o := range table.In("") {
			home.Objects[o.Ref] = o
		}
	}
	in := apps.Input{
		Now: u.w.Now, Reader: u.w.Git, Roots: u.Roots, ArgoNamespace: ArgoNamespace, Router: router{live[ClusterID]},
		Homes: map[model.ClusterID]apps.Home{ClusterID: home}, Last: u.Inventory.Apps,
	}
	tree, changed := u.expander.Expand(context.Background(), in)
	u.tree = tree
	if u.Lazy && changed {
		for ref := range tree.Declared {
			u.asked[need(model.Metadata, ref.GroupKind)] = true
		}
		for ref := range u.Inventory.Entries {
			u.asked[need(model.Metadata, ref.GroupKind)] = true
		}
		live = u.live()
	}
	result := u.track(live, changed)
	u.expander.Attribute(context.Background(), in, tree, u.Inventory, result.Changes)
	u.Commit(result.Changes)
}

func (u *Unwind) trackInput(live model.Live) track.Input {
	return track.Input{Now: u.w.Now, Rules: u.Rules, Inventory: u.Inventory, Tree: u.tree, Live: live}
}

func (u *Unwind) track(live model.Live, all bool) track.Result {
	c := u.w.Cluster
	in := u.trackInput(live)
	var result track.Result
	if all || u.faults != c.Faults {
		result = track.All(in)
	} else {
		result = track.Some(in, c.changed)
	}
	u.faults, c.changed = c.Faults, result.Unsettled
	return result
}

// Input tracks what has changed in the cluster, and gives the input of a plan.
func (u *Unwind) Input() plan.Input {
	live := u.live()
	if c := u.w.Cluster; len(c.changed) > 0 || u.faults != c.Faults {
		u.Commit(u.track(live, false).Changes)
	}
	return plan.Input{
		Now: u.w.Now, Rules: u.Rules, Inventory: u.Inventory, Tree: u.tree, Live: live, Router: router{live[ClusterID]},
		Contains: func(_ model.Repo, head, id string) bool {
			return u.w.Git.commits[head].descendsFrom(u.w.Git.commits[id])
		},
	}
}

// Plan plans until the plan has nothing to record. Its reads may still be open.
func (u *Unwind) Plan() *plan.Plan {
	for range 10 {
		p := plan.Make(u.Input())
		if u.Lazy {
			for _, n := range p.Needs {
				n.Namespace = ""
				u.asked[n] = true
			}
		}
		if p.Changes.Empty() {
			return p
		}
		u.Commit(p.Changes)
	}
	panic("each plan changes the inventory again")
}

// Approve ends the waits and holds that these items show.
func (u *Unwind) Approve(items ...model.Item) {
	items = slices.DeleteFunc(slices.Clone(items), func(item model.Item) bool { return !track.Approvable(item) })
	u.Commit(track.Approve(u.trackInput(u.live()), items, model.Act{By: "tester", At: u.w.Now}))
}

// Intend records that steps may be sent.
func (u *Unwind) Intend(steps []model.Step) {
	changes := model.NewChanges()
	u.intents = map[model.UID][]model.Ref{}
	for _, s := range steps {
		u.intents[s.UID] = track.Intend(u.Inventory, changes, s, u.w.Now)
	}
	u.Commit(changes)
}

// Record takes in how the steps that were last intended ended.
func (u *Unwind) Record(results []model.Result) {
	changes := model.NewChanges()
	for _, r := range results {
		track.Record(u.Inventory, changes, r, u.intents[r.Step.UID], u.w.Now)
	}
	u.Commit(changes)
}

// Admits gives a step's object if the step's preconditions hold, and nil if not.
func (c *Cluster) Admits(s model.Step) *Object {
	o := c.Get(s.Ref)
	if c.Down || o == nil || o.UID != s.UID || o.version != s.Version {
		return nil
	}
	if s.Contents != nil {
		for _, inside := range c.contents(o) {
			version, known := s.Contents.Versions[inside.UID]
			unseen := s.Contents.Blind && (inside.GroupKind == c.Unlistable || inside.Group == c.Undiscovered)
			if !unseen && (!known || version != "" && version != inside.version) {
				return nil
			}
		}
	}
	return o
}

// Send runs a step.
func (c *Cluster) Send(s model.Step) model.Result {
	result := model.Result{Step: s}
	switch o := c.Admits(s); {
	case o == nil:
		result.Outcome = model.Changed
	case s.Op == model.OpDetach:
		if c.Edit(o, func(o *Object) { o.Finalizers = without(o.Finalizers, s.Finalizers...) }); slices.Contains(o.Finalizers, Cascade) {
			result.Outcome = model.Sticky
		}
	case s.Op == model.OpOrphan:
		c.deleteOrphaning(o)
	default:
		c.Delete(o)
	}
	return result
}

// Step plans once, runs the steps that are ready, and gives them.
func (u *Unwind) Step() []model.Step {
	steps := u.Plan().Steps
	u.Intend(steps)
	var results []model.Result
	for _, s := range steps {
		results = append(results, u.w.Cluster.Send(s))
	}
	u.Record(results)
	return steps
}
