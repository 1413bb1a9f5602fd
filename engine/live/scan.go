package live

import (
	"context"
	"maps"
	"sync"
	"time"

	"unwind/engine/facts"
	"unwind/engine/model"
	"unwind/kube"
)

// scanGathering is how long a scan waits for other namespaces to share its lists.
const scanGathering = 3 * time.Millisecond

// scan is the scans of one namespace, or of the whole cluster.
type scan struct {
	lease
	result *model.Scan
	// skipped are the kinds that it leaves to tables, which it keeps alive.
	skipped map[model.GroupKind]bool
	// asked is a time before the newest scan, done or under way, started.
	asked    time.Time
	underway int
}

// Rescan gets a scan that covers namespace and started after a time, unless
// one is there or under way. The old one stays in the view meanwhile.
func (f *Fleet) Rescan(id model.ClusterID, namespace string, after time.Time) {
	c := f.clusters[id]
	if c == nil || c.session == nil {
		return
	}
	for _, covering := range []string{namespace, ""} {
		if s := c.scans[covering]; s != nil && (s.result != nil && s.result.Started.After(after) || s.underway > 0 && !s.asked.Before(after)) {
			return
		}
	}
	c.startScan(namespace, after)
}

func (c *cluster) reconcileScans() {
	wanted := map[string]bool{}
	for _, need := range c.needs {
		if need.Depth == model.Everything {
			wanted[need.Namespace] = true
		}
	}
	if wanted[""] && c.scans[""] == nil {
		c.startScan("", time.Time{})
	}
	// A scan of the whole cluster is big, so it is not kept for one namespace's sake.
	for namespace := range wanted {
		if c.scans[namespace] == nil && !wanted[""] {
			c.startScan(namespace, time.Time{})
		}
	}
	for namespace, s := range c.scans {
		if c.expired(&s.lease, wanted[namespace] || s.underway > 0) {
			delete(c.scans, namespace)
		}
	}
}

func (c *cluster) startScan(namespace string, after time.Time) {
	s := c.scans[namespace]
	if s == nil {
		s = &scan{}
		c.scans[namespace] = s
	}
	s.underway++
	s.asked = time.Now()
	shared := namespace != "" && namespace != model.Unowned && !after.After(s.asked)
	if after.After(s.asked) {
		s.asked = after
	}
	if shared && c.session.nextScan.join(namespace, s) {
		return
	}
	job := &scanJob{cluster: c, client: c.session.client, parser: c.parser, skip: map[model.GroupKind]bool{}, scans: map[string]*scan{namespace: s}}
	for need, t := range c.tables {
		if need.Depth == model.Metadata && need.Namespace == "" && t.Known && t.wanted() {
			job.skip[need.Kind] = true
		}
	}
	if shared {
		c.session.nextScan = job
	}
	if namespace == model.Unowned {
		job.scans, job.unowned = map[string]*scan{"": s}, true
	}
	ctx, wait := c.session.ctx, time.Until(s.asked)+scanGathering
	c.fleet.workers.Go(func() {
		if sleep(ctx, wait) {
			job.run(ctx)
		}
	})
}

// scanJob is one survey in the background, for one scan or several.
type scanJob struct {
	cluster *cluster
	client  *kube.Client
	parser  facts.Parser
	skip    map[model.GroupKind]bool
	unowned bool

	mu      sync.Mutex
	started bool
	scans   map[string]*scan
}

func (j *scanJob) join(namespace string, s *scan) bool {
	if j == nil {
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.started || j.scans[namespace] != nil {
		return false
	}
	j.scans[namespace] = s
	return true
}

func (j *scanJob) run(ctx context.Context) {
	j.mu.Lock()
	j.started = true
	j.mu.Unlock()

	results := map[string]*model.Scan{}
	tableOf := func(namespace string, kind model.GroupKind) *model.Table {
		result := results[namespace]
		if result == nil {
			result = results[""]
		}
		if result.Tables[kind] == nil {
			result.Tables[kind] = &model.Table{Knowledge: model.Knowledge{Known: true}}
		}
		return result.Tables[kind]
	}
	survey := kube.Survey{Skip: j.skip, Each: func(o kube.Object) {
		if (results[o.Ref.Namespace] != nil || results[""] != nil) && (!j.unowned || len(o.Owners) == 0) {
			tableOf(o.Ref.Namespace, o.Ref.GroupKind).Put(j.parser.Object(o.Meta, nil, time.Now()))
		}
	}}
	started := time.Now()
	for namespace := range j.scans {
		survey.Namespaces = append(survey.Namespaces, namespace)
		results[namespace] = &model.Scan{Started: started, Tables: map[model.GroupKind]*model.Table{}}
	}
	coverage := j.client.Survey(ctx, survey)
	for namespace, result := range results {
		result.Unavailable = maps.Clone(coverage.Unavailable)
		for _, kind := range coverage.Kinds {
			t := tableOf(namespace, kind)
			if err := coverage.Failed[namespace][kind]; err != nil {
				*t = model.Table{Knowledge: model.Knowledge{Failure: err.Error(), Forbidden: kube.IsForbidden(err)}}
			}
		}
	}
	j.cluster.fleet.post(ctx, func() {
		for namespace, s := range j.scans {
			s.underway--
			if s.result == nil || started.After(s.result.Started) {
				s.result, s.skipped = results[namespace], j.skip
			}
		}
		j.cluster.dirty, j.cluster.fleet.delta.Tables = true, true
		if j.cluster.session.nextScan == j {
			j.cluster.session.nextScan = nil
		}
	})
}
