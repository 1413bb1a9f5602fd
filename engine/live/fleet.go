// Package live keeps the engine's view of every cluster current.
//
// One goroutine calls all methods of a Fleet. Background goroutines connect,
// list and watch, and queue what they learn; only Drain changes the view, so it
// is read without locks.
package live

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"unwind/engine/config"
	"unwind/engine/model"
	"unwind/kube"
)

// defaultLinger is how long a read outlives the last need for it.
const defaultLinger = 15 * time.Second

// Options configures a Fleet.
type Options struct {
	Config *config.Config
	// Pins are the identities that clusters had before, by name.
	Pins     map[string]model.ClusterID
	ReadOnly bool
	Log      *slog.Logger
}

// Delta is what one Drain changed.
type Delta struct {
	// Refs are the objects that were added, changed or deleted in any table, maybe
	// more than once. A table's first list sets only Tables.
	Refs []model.Ref
	// Tables means that a table or scan became Known, failed or was relisted.
	Tables bool
	// Layout means that clusters, discovery, settings, Secrets or credentials changed.
	Layout bool
}

// Fleet is every cluster that this instance serves.
type Fleet struct {
	config   *config.Config
	readOnly bool
	log      *slog.Logger
	linger   time.Duration

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	queue   []update
	changed chan struct{}

	// links has the configured clusters first, in the config's order.
	links    []*link
	pins     map[string]model.ClusterID
	clusters map[model.ClusterID]*cluster
	needs    map[model.Need]int
	wants    int

	view   model.Live
	router *router
	access model.Access
	delta  Delta
	// rearrange means that links, settings or discovery have changed.
	rearrange bool
}

// update is something learnt in the background. Its context is cancelled, on the
// Fleet's goroutine, when its source is stopped; it is then ignored.
type update struct {
	source context.Context
	apply  func()
}

// New starts connecting to the configured clusters, each on its own.
func New(ctx context.Context, opts Options) *Fleet {
	f := &Fleet{
		config: opts.Config, readOnly: opts.ReadOnly, log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler)), linger: defaultLinger,
		changed: make(chan struct{}, 1), pins: map[string]model.ClusterID{}, clusters: map[model.ClusterID]*cluster{},
		needs: map[model.Need]int{}, view: model.Live{},
	}
	f.ctx, f.stop = context.WithCancel(ctx)
	maps.Copy(f.pins, opts.Pins)
	for i := range f.config.Clusters {
		configured := &f.config.Clusters[i]
		l := &link{name: configured.Name, configured: configured, target: kube.Target{
			Kubeconfig: configured.Kubeconfig, Context: configured.Context, Namespaces: configured.Namespaces,
			Concurrency: configured.Concurrency, QPS: configured.QPS,
		}}
		f.links = append(f.links, l)
		f.dial(l)
	}
	f.Drain()
	return f
}

// Close stops all reads and waits for them.
func (f *Fleet) Close() {
	f.stop()
	f.workers.Wait()
}

// Changed is signalled when Drain has something.
func (f *Fleet) Changed() <-chan struct{} { return f.changed }

// post hands work to the next Drain. Any goroutine may call it.
func (f *Fleet) post(source context.Context, apply func()) {
	if source.Err() != nil {
		return
	}
	f.mu.Lock()
	f.queue = append(f.queue, update{source, apply})
	f.mu.Unlock()
	f.wake()
}

func (f *Fleet) wake() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

// Drain brings the view up to date.
func (f *Fleet) Drain() Delta {
	f.mu.Lock()
	queue := f.queue
	f.queue = nil
	f.mu.Unlock()
	for _, u := range queue {
		if u.source.Err() == nil {
			u.apply()
		}
	}
	if f.rearrange {
		f.arrange()
		f.rearrange, f.delta.Layout = false, true
	}
	for _, c := range f.clusters {
		if c.dirty {
			c.reconcile()
			c.publish()
		}
	}
	if f.rearrange {
		f.wake()
	}
	delta := f.delta
	f.delta = Delta{}
	return delta
}

// Want sets all that is needed. What is missing starts now; what is no longer
// needed stops after a while.
func (f *Fleet) Want(needs []model.Need) {
	f.wants++
	affected := map[model.ClusterID]bool{}
	for _, need := range needs {
		if _, had := f.needs[need]; !had {
			affected[need.Cluster] = true
		}
		f.needs[need] = f.wants
	}
	for need, last := range f.needs {
		if last != f.wants {
			delete(f.needs, need)
			affected[need.Cluster] = true
		}
	}
	for id := range affected {
		if c := f.clusters[id]; c != nil {
			c.needs = f.needsOf(id)
			c.reconcile()
		}
	}
}

func (f *Fleet) needsOf(id model.ClusterID) []model.Need {
	var needs []model.Need
	for need := range f.needs {
		if need.Cluster == id {
			needs = append(needs, need)
		}
	}
	return needs
}

// View has every cluster with an identity. It is valid until the next Drain.
func (f *Fleet) View() model.Live { return f.view }

// Router is a snapshot of what destinations mean.
func (f *Fleet) Router() model.Router { return f.router }

// Access has what Argo CD knows of repositories. The caller must not change it.
func (f *Fleet) Access() model.Access { return f.access }

// Pins gives the identity of each cluster that has ever answered, by name.
func (f *Fleet) Pins() map[string]model.ClusterID { return maps.Clone(f.pins) }

// Client is nil for a cluster that cannot be used now.
func (f *Fleet) Client(id model.ClusterID) *kube.Client {
	if c := f.clusters[id]; c != nil && c.session != nil {
		return c.session.client
	}
	return nil
}

// Connecting reports whether some cluster's first attempt has not ended.
func (f *Fleet) Connecting() bool {
	return slices.ContainsFunc(f.links, func(l *link) bool { return !l.tried })
}

// Busy reports whether something that is wanted has neither answered nor failed.
func (f *Fleet) Busy() bool {
	if f.rearrange || slices.ContainsFunc(f.links, (*link).pending) {
		return true
	}
	for _, c := range f.clusters {
		if c.busy() {
			return true
		}
	}
	return false
}

// Forget drops a cluster's pin, so that whatever answers under its name next is
// accepted. A cluster that nothing names any more leaves the view.
func (f *Fleet) Forget(name string) {
	id, pinned := f.pins[name]
	for other, otherID := range f.pins {
		if other == name || pinned && otherID == id && f.linkNamed(other) == nil {
			delete(f.pins, other)
		}
	}
	if l := f.linkNamed(name); l != nil && l.retired {
		f.drop(l)
	} else if l != nil {
		f.dial(l)
	}
	f.rearrange = true
	f.wake()
}

// Statuses says, for each cluster that is configured or comes from a Secret,
// whether it can be used.
func (f *Fleet) Statuses() []model.ClusterStatus {
	statuses := make([]model.ClusterStatus, len(f.links))
	for i, l := range f.links {
		statuses[i] = model.ClusterStatus{Name: l.name, ID: l.id, Error: l.failure}
		if l.api != nil {
			statuses[i].Version = l.api.Version
		}
	}
	return statuses
}

// Warnings are problems that stop nothing by themselves.
func (f *Fleet) Warnings() []string {
	var all []string
	for _, c := range f.clusters {
		for _, warning := range c.warnings() {
			all = append(all, "cluster "+c.view.Name+": "+warning)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
