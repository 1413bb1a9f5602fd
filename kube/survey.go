package kube

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"unwind/engine/model"
)

const (
	// surveyPageSize is small, since every kind is listed at once.
	surveyPageSize = 500
	// objectsPerRequest is about how many unwanted objects cost what one more request does.
	objectsPerRequest = 200
)

// Survey lists the metadata of every kind in some namespaces, but for Events and
// the kinds that cannot be deleted.
type Survey struct {
	// Namespaces may be the single "", for the whole cluster, cluster-scoped kinds included.
	Namespaces []string
	Skip       map[model.GroupKind]bool
	// Each is called for one object at a time.
	Each func(Object)
}

// Coverage says how complete a survey is.
type Coverage struct {
	// Kinds are those that it covers.
	Kinds []model.GroupKind
	// Failed has, by namespace, the kinds that could not be listed.
	Failed map[string]map[model.GroupKind]error
	// Unavailable gives, by group, why its kinds are unknown or did not answer.
	Unavailable map[string]string
}

// Survey runs s in parallel. For several namespaces it lists a kind across the
// cluster wherever that is allowed and costs less.
func (c *Client) Survey(ctx context.Context, s Survey) Coverage {
	api := c.API()
	run := &surveyRun{client: c, Survey: s, wanted: map[string]bool{}, Coverage: Coverage{
		Failed: map[string]map[model.GroupKind]error{}, Unavailable: maps.Clone(api.Failed),
	}}
	for _, namespace := range s.Namespaces {
		run.wanted[namespace] = true
	}
	var wg sync.WaitGroup
	for kind, served := range api.Kinds {
		if kind == model.KindEvent || served.ReadOnly || s.Skip[kind] || !served.Namespaced && !run.wanted[""] {
			continue
		}
		run.Kinds = append(run.Kinds, kind)
		wg.Go(func() { run.listKind(ctx, kind, served) })
	}
	wg.Wait()
	if err := c.confirm(ctx); err != nil {
		for _, kind := range run.Kinds {
			for _, namespace := range s.Namespaces {
				run.fail(namespace, kind, err)
			}
		}
	}
	return run.Coverage
}

type surveyRun struct {
	client *Client
	Survey
	wanted map[string]bool

	mu sync.Mutex
	Coverage
}

func (r *surveyRun) listKind(ctx context.Context, kind model.GroupKind, served model.APIKind) {
	if len(r.Namespaces) > 1 && r.listWide(ctx, kind) {
		return
	}
	var group errgroup.Group
	group.SetLimit(r.client.Concurrency())
	for _, namespace := range r.Namespaces {
		group.Go(func() error {
			err := r.listIn(ctx, kind, namespace)
			if err != nil && !r.vanished(ctx, kind, err) {
				r.fail(namespace, kind, err)
			}
			if Code(err) == http.StatusServiceUnavailable && kind.Group != "" {
				r.mu.Lock()
				defer r.mu.Unlock()
				r.Unavailable[kind.Group] = fmt.Sprintf("APIService %s.%s does not answer", served.Version, kind.Group)
			}
			return nil
		})
	}
	_ = group.Wait()
}

func (r *surveyRun) listIn(ctx context.Context, kind model.GroupKind, namespace string) error {
	for _, part := range r.client.Parts(kind, namespace) {
		if _, err := r.client.pages(ctx, Query{Kind: kind, Namespace: part}, surveyPageSize, "", r.found); err != nil {
			return err
		}
	}
	return nil
}

// listWide reports whether one list across the cluster did the job. Its first
// page tells how big the kind is.
func (r *surveyRun) listWide(ctx context.Context, kind model.GroupKind) bool {
	var objects []Object
	keep := func(o Object) error {
		if r.wanted[o.Ref.Namespace] {
			objects = append(objects, o)
		}
		return nil
	}
	first, err := r.client.page(ctx, Query{Kind: kind}, surveyPageSize, "", keep)
	if err == nil && first.Continue != "" {
		if left := first.RemainingItemCount; left == nil || *left > int64(objectsPerRequest*len(r.Namespaces)) {
			return false
		}
		_, err = r.client.pages(ctx, Query{Kind: kind}, metadataPageSize, first.Continue, keep)
	}
	if err != nil {
		return false
	}
	for _, o := range objects {
		_ = r.found(o)
	}
	return true
}

// vanished reports whether a list failed because its CRD has just gone.
func (r *surveyRun) vanished(ctx context.Context, kind model.GroupKind, err error) bool {
	if !IsUnserved(err) || r.client.Rediscover(ctx) != nil {
		return false
	}
	api := r.client.API()
	_, served := api.Kinds[kind]
	return !served && api.Failed[kind.Group] == ""
}

func (r *surveyRun) found(o Object) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Each(o)
	return nil
}

func (r *surveyRun) fail(namespace string, kind model.GroupKind, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Failed[namespace] == nil {
		r.Failed[namespace] = map[model.GroupKind]error{}
	}
	r.Failed[namespace][kind] = err
}

// Gap gives one reason why a namespace was not listed in full, or "".
func (c Coverage) Gap(namespace string) string {
	if reasons := slices.Collect(maps.Values(c.Unavailable)); len(reasons) > 0 {
		return slices.Min(reasons)
	}
	gap := ""
	for _, err := range c.Failed[namespace] {
		if gap == "" || err.Error() < gap {
			gap = err.Error()
		}
	}
	return gap
}
