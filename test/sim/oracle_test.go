package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"unwind/engine/model"
)

// oracle knows the promises and the world's true state, and nothing of how
// unwind works. Where a promise leaves room, it allows either answer.
type oracle struct {
	w *World
	// apps is what each app in the tree declared when it could last be read.
	apps     map[string]*reading
	declared map[model.Ref][]declaration
	past     map[model.Ref]*past
	objects  map[model.UID]*knowledge
	// clearPoll is the commit of the last poll, if everything could be read then.
	clearPoll *commit
	// lastPoll is the commit of the last poll, whatever could be read.
	lastPoll *commit
	// tainted are the refs that something ever protected or claimed.
	tainted map[model.Ref]bool
	// protective are the apps whose options ever protected their objects.
	protective map[model.Ref]bool
	// sets has each set as it was last read, and lastRead the commit of that. confirmed has
	// the apps that their set was seen both to generate and to own.
	sets      map[string]Manifest
	lastRead  map[string]*commit
	confirmed map[string]bool
	// confirmedIn has the namespace that each of those deployed to then.
	confirmedIn map[string]string
	// reachedBefore has how many commits Argo CD had reached when each app was last seen to be generated.
	reachedBefore map[string]int
	// proofless means that something has happened that can leave orphans.
	proofless bool
}

// reading is an app and its objects.
type reading struct {
	name      string
	spec      *AppSpec
	self      Manifest
	parent    *reading
	manifests []Manifest
	// current is false if it could not be read at the last poll.
	current bool
	// lapsed marks a generated app whose Application has been missing since it was last read.
	lapsed bool
}

type declaration struct {
	Manifest
	app *reading
}

// past is the history of a name.
type past struct {
	last      []declaration
	declarers map[string]bool
	// opaque means that an app which unwind cannot render has had it, and may be thought to still.
	opaque bool
	// above are the Applications and sets that it was ever under.
	above map[model.Ref]bool
	// left is when it was first seen undeclared; withApp, whether its app left too;
	// rewound, whether a rewind did that.
	left                       time.Time
	everLeft, withApp, rewound bool
	// arrived is when it was first seen declared. leftClearly means that everything could be read just before and after it left.
	arrived     time.Time
	leftClearly bool
	// unrendered is since when no app has rendered it, which an upgrade can make earlier than left.
	unrendered time.Time
}

// knowledge is about one incarnation.
type knowledge struct {
	// ours means that an app declared it and applied it. claimed means that someone
	// else has marked it since. owed means that unwind has had the chance to see that it is ours.
	ours, claimed, owed bool
	// marker is the app that its tracking named when it was last declared.
	marker string
	consent
}

func newOracle(w *World) *oracle {
	return &oracle{
		w: w, past: map[model.Ref]*past{}, objects: map[model.UID]*knowledge{},
		tainted: map[model.Ref]bool{}, protective: map[model.Ref]bool{},
		sets: map[string]Manifest{}, lastRead: map[string]*commit{}, confirmed: map[string]bool{}, reachedBefore: map[string]int{},
		confirmedIn: map[string]string{},
	}
}

func (j *oracle) of(uid model.UID) *knowledge {
	if j.objects[uid] == nil {
		j.objects[uid] = &knowledge{}
	}
	return j.objects[uid]
}

// poll takes in what Git says now, as far as it can be read.
func (j *oracle) poll() {
	old, clear := j.apps, j.w.Cluster.Faults == Faults{}
	j.apps, j.declared = map[string]*reading{}, make(map[model.Ref][]declaration, len(j.declared))
	root := &reading{name: Source, spec: &AppSpec{Path: "root", Namespace: ArgoNamespace}}
	var frozen []*reading
	for queue := []*reading{root}; len(queue)+len(frozen) > 0; {
		var r *reading
		if len(queue) > 0 {
			r, queue = queue[0], queue[1:]
		} else {
			r, frozen = frozen[0], frozen[1:]
		}
		if j.apps[r.name] != nil {
			continue
		}
		j.apps[r.name] = r
		if r.parent == nil || r.parent.current {
			r.manifests, r.current = j.read(r)
		}
		if last := old[r.name]; !r.current && last != nil {
			r.spec, r.manifests, r.lapsed = last.spec, last.manifests, r.lapsed || last.lapsed
		}
		clear = clear && r.current
		for _, child := range j.declare(r) {
			if r.current {
				queue = append(queue, child)
			} else {
				frozen = append(frozen, child)
			}
		}
	}
	head := j.w.Git.head
	for ref, p := range j.past {
		permitted := slices.DeleteFunc(slices.Clone(j.declared[ref]), func(d declaration) bool { return !d.app.spec.permits(ref) })
		renders := func(d declaration) bool {
			return (d.OnlyOn == "" || d.OnlyOn == j.w.Cluster.Version) && !j.nameIsTaken(d.app)
		}
		if slices.ContainsFunc(permitted, renders) {
			p.unrendered = time.Time{}
		} else if p.unrendered.IsZero() {
			p.unrendered = j.w.Now
		}
		if len(permitted) > 0 {
			// An app that cannot be read may have taken it back too, and can never prove otherwise.
			j.proofless = j.proofless || !p.left.IsZero() && !clear
			p.last, p.left = permitted, time.Time{}
		} else if p.left.IsZero() {
			p.withApp = len(p.last) == 1 && j.apps[p.last[0].app.name] == nil
			// An app that its set was never seen to own leaves without proof.
			j.proofless = j.proofless || len(p.last) == 1 && p.last[0].app.self.isEvaluatedSet() && !j.confirmed[ref.Name]
			p.leftClearly = clear && j.clearPoll != nil
			p.left, p.everLeft, p.rewound = j.w.Now, true, j.clearPoll != nil && !head.descendsFrom(j.clearPoll)
		}
	}
	if j.clearPoll, j.lastPoll = nil, head; clear {
		j.clearPoll = head
	}
	j.witness(true)
}

func (j *oracle) read(r *reading) ([]Manifest, bool) {
	c := j.w.Cluster
	if r.parent != nil && (c.Down || c.Unlistable.Group == model.KindApplication.Group) {
		return nil, false
	}
	live := c.Get(r.self.Ref())
	switch {
	case r.self.GroupKind == model.KindApplicationSet:
		return j.generated(r.self), true
	case r.parent != nil && r.parent.self.isSet() && !r.parent.self.isEvaluatedSet() && !c.owns(r.parent.self, live):
		r.lapsed, j.proofless = true, true
		return nil, false
	case r.spec.Plugin:
		// Only Argo CD can say what such an app declares, in its status or by its marks.
		for _, o := range c.objects {
			if marker, itself := o.markedBy(); itself && marker == r.name {
				j.of(o.UID).ours = true
			}
		}
		var listed []Manifest
		for i := 0; live != nil && i < len(live.status.resources); i++ {
			ref := live.status.resources[i].ref
			m := Of(ref.GroupKind, ref.Name).In(ref.Namespace)
			if o := c.Get(m.Ref()); o != nil {
				m.App = o.App
			}
			listed = append(listed, m)
		}
		return listed, true
	}
	at := j.w.Git.head
	if r.parent != nil && r.parent.self.isSet() && live != nil && live.App.Revision != "" {
		at = j.w.Git.commits[live.App.Revision] // A generated app is the app that its Application says.
	}
	manifests, ok := at.read(r.spec.Path)
	return manifests, ok && !j.w.Git.Down
}

func (j *oracle) declare(r *reading) (children []*reading) {
	for _, m := range r.manifests {
		ref := m.refIn(r.spec.Namespace)
		if j.past[ref] == nil {
			j.past[ref] = &past{declarers: map[string]bool{}, above: map[model.Ref]bool{}, arrived: j.w.Now}
		}
		p := j.past[ref]
		wasSo := func(d declaration) bool { return d.app.name == r.name && d.OnlyOn != "" }
		if m.OnlyOn != "" && m.OnlyOn != j.w.Cluster.Version && !slices.ContainsFunc(p.last, wasSo) {
			continue // A commit hid it, not an upgrade.
		}
		j.declared[ref] = append(j.declared[ref], declaration{m, r})
		if !r.spec.permits(ref) {
			continue
		}
		p.declarers[r.name], p.opaque = true, p.opaque || r.spec.Plugin
		j.tainted[ref] = j.tainted[ref] || protects(m)
		for at := r; at.parent != nil; at = at.parent {
			p.above[at.self.Ref()] = true
		}
		if m.App != nil {
			j.noteOptions(m)
			children = append(children, &reading{name: m.Name, spec: m.App, self: m, parent: r})
		}
	}
	return children
}

func (j *oracle) noteOptions(app Manifest) {
	j.proofless = j.proofless || app.App.Plugin
	if app.App.Preserve && app.annotation(pruneMark) == "" || app.isSet() && sparesApps(app) && app.annotation(pruneMark) == "" || slices.ContainsFunc(app.App.SyncOptions, func(o string) bool { return strings.HasSuffix(o, "=false") }) {
		j.protective[app.Ref()] = true
	}
}

func protects(m Manifest) bool {
	return m.annotation(helmPolicy) != "" || strings.Contains(m.annotation(syncOptions), "=false")
}

// witness notes whose each live object is. It must run whenever unwind sees the cluster.
func (j *oracle) witness(polling bool) {
	for _, o := range j.w.Cluster.objects {
		if protects(o.Manifest) || o.Release != "" || len(o.Owners) > 0 && o.App == nil {
			j.tainted[o.Ref] = true
		}
		if o.App != nil {
			j.noteOptions(o.Manifest)
		}
		p := j.past[o.Ref]
		if p == nil {
			continue
		}
		k := j.of(o.UID)
		marker, itself := o.markedBy()
		k.ours = k.ours || itself && (p.declarers[marker] || marker == "root" && p.declarers[Source])
		declares := func(d declaration) bool { return d.app.name == marker && d.app.current && j.established(d.app) }
		remarked := k.owed && marker != k.marker && (!polling || j.w.Cluster.Faults != Faults{} || !slices.ContainsFunc(j.declared[o.Ref], declares))
		if remarked || o.App != nil && !k.owed && len(o.Owners) == 0 && len(j.declared[o.Ref]) == 0 {
			j.tainted[o.Ref] = true
		}
		if o.App != nil && len(o.Owners) > 0 {
			k.ours = k.ours || j.of(o.Owners[0].UID).ours
		}
		for _, d := range j.declared[o.Ref] {
			needsNoMark := d.app.parent == nil || o.GroupKind == model.KindCRD || d.app.self.GroupKind == model.KindApplicationSet
			if !d.app.spec.permits(o.Ref) || !needsNoMark && (!itself || marker != d.app.name) {
				continue
			}
			k.ours = true
			if polling && d.app.current {
				k.claimed, k.marker = false, marker
				k.owed = k.owed || j.clearPoll != nil && !d.app.spec.Plugin && d.OnlyOn == "" && j.established(d.app)
			}
		}
	}
}

// established reports whether an app's Application is live and its parent's doing.
func (j *oracle) established(r *reading) bool {
	if r.parent == nil {
		return true
	}
	live := j.w.Cluster.Get(r.self.Ref())
	return live != nil && j.of(live.UID).owed && j.established(r.parent)
}

// nameIsTaken reports whether the live Application of an app, or of one above it, is some other parent's.
func (j *oracle) nameIsTaken(r *reading) bool {
	if r.parent == nil || r.parent.parent == nil {
		return false
	}
	if live := j.w.Cluster.Get(r.self.Ref()); live != nil && r.parent.self.GroupKind == model.KindApplication {
		if marker, _ := live.markedBy(); marker != r.parent.name {
			return true
		}
	}
	return j.nameIsTaken(r.parent)
}

// claim notes that another tool or app has marked an object.
func (j *oracle) claim(o *Object) {
	j.tainted[o.Ref] = true
	// Marks that were there before unwind ever saw the object may be its app's own.
	k := j.of(o.UID)
	k.claimed = k.claimed || k.owed
}

// unfinished describes a removed object that is still there for no good reason.
func (j *oracle) unfinished(items []model.Item) string {
	// With the root Application gone, nothing updates a child that keeps making an object. Saying so is all that can be done.
	if j.w.Cluster.Get(RootApp().Ref()) == nil && slices.ContainsFunc(items, func(item model.Item) bool { return item.Reason == model.ReasonRecreated }) {
		return ""
	}
	for _, o := range j.w.Cluster.objects {
		if k := j.objects[o.UID]; k == nil || !k.owed || len(j.declared[o.Ref]) > 0 || j.excused(o, 0) {
			continue
		}
		at := slices.IndexFunc(items, func(item model.Item) bool { return item.Ref == o.Ref })
		if at < 0 {
			return fmt.Sprintf("%s was removed, is still there, and is in no plan", o.Ref)
		}
		return fmt.Sprintf("%s was removed and is still there: %s %s: %s", o.Ref, items[at].Action, items[at].Reason, items[at].Detail)
	}
	return ""
}

// excused reports whether anything may have protected or claimed an object, an
// Application above it, or one of its dependents.
func (j *oracle) excused(o *Object, depth int) bool {
	if j.tainted[o.Ref] && (depth == 0 || protects(o.Manifest) || j.past[o.Ref] != nil) || depth > 0 && len(j.declared[o.Ref]) > 0 {
		return true
	}
	// The options of whichever Application has marked a root's object count too.
	if marker, _ := o.markedBy(); j.protective[App(marker).Ref()] || j.keptFromAbove(o.Ref, 0) {
		return true
	}
	return depth < 4 && slices.ContainsFunc(j.w.Cluster.objects, func(d *Object) bool { return d.ownedBy(o) && j.excused(d, depth+1) })
}

func (j *oracle) keptFromAbove(ref model.Ref, depth int) bool {
	if j.past[ref] == nil || depth > 1 {
		return false
	}
	for above := range j.past[ref].above {
		// An app that unwind cannot render, or that only a tenant declares, keeps whatever it once had.
		now := j.apps[above.Name]
		opaque := now != nil && now.spec.Plugin || now == nil && len(j.declared[above]) > 0
		if opaque || j.tainted[above] || j.protective[above] || j.keptFromAbove(above, depth+1) {
			return true
		}
	}
	return false
}
