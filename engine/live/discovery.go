package live

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"unwind/engine/model"
	"unwind/kube"
)

// afterChange are the pauses between looks at discovery after a CRD or an
// APIService has changed. Discovery lags them, by more on a busy server.
var afterChange = []time.Duration{20 * time.Millisecond, 150 * time.Millisecond, 600 * time.Millisecond, 2 * time.Second, 5 * time.Second}

const (
	firstDiscoveryRetry = time.Second
	lastDiscoveryRetry  = 30 * time.Second
)

// discovery keeps a session's API current.
type discovery struct {
	client *kube.Client
	poked  chan struct{}
	// blind is set while CRDs cannot be watched, so that discovery must be polled.
	blind atomic.Bool
}

func (c *cluster) followDiscovery() *discovery {
	d, ctx := &discovery{client: c.session.client, poked: make(chan struct{}, 1)}, c.session.ctx
	c.fleet.workers.Go(func() { d.run(ctx) })
	return d
}

func (d *discovery) poke() {
	select {
	case d.poked <- struct{}{}:
	default:
	}
}

// listenTo makes the feed of CRDs or APIServices drive discovery.
func (d *discovery) listenTo(reader *feed[*model.Object]) {
	reader.noticed = d.poke
	if reader.query.Kind != model.KindCRD {
		return
	}
	listed, state := reader.listed, reader.state
	reader.state = func(k model.Knowledge) {
		state(k)
		d.blind.Store(k.Failure != "")
	}
	reader.listed = func(crds []*model.Object) {
		listed(crds)
		if d.lacks(crds) {
			d.poke()
		}
	}
}

// lacks reports whether a CRD was made too late for the last discovery.
func (d *discovery) lacks(crds []*model.Object) bool {
	served := map[string]bool{}
	for kind, how := range d.client.API().Kinds {
		served[how.Resource+"."+kind.Group] = true
	}
	return slices.ContainsFunc(crds, func(crd *model.Object) bool { return !served[crd.Ref.Name] })
}

func (d *discovery) run(ctx context.Context) {
	var (
		due    []time.Duration
		failed error
		retry  = firstDiscoveryRetry
	)
	for {
		wait, look := lastDiscoveryRetry, true
		switch {
		case len(due) > 0:
			wait = due[0]
		case failed != nil || len(d.client.API().Failed) > 0:
			wait, retry = retry, min(2*retry, lastDiscoveryRetry)
		default:
			retry, look = firstDiscoveryRetry, false
		}
		select {
		case <-ctx.Done():
			return
		case <-d.poked:
			if !sleep(ctx, afterChange[0]) {
				return
			}
			due, look = afterChange[1:], true
		case <-time.After(wait):
			due = due[min(1, len(due)):]
		}
		if look || d.blind.Load() {
			failed = d.client.Rediscover(ctx)
		}
	}
}
