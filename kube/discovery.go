package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"unwind/engine/model"
)

const acceptDiscovery = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList," +
	"application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json"

var errStarting = errors.New("the API server is still starting")

// servedVersion is one version of a group, in the form of aggregated discovery.
type servedVersion struct {
	group     string
	Version   string
	Freshness string
	Resources []servedResource
}

type servedResource struct {
	Resource, Scope   string
	ResponseKind      struct{ Kind string }
	Verbs, ShortNames []string
}

// API is the last discovery.
func (c *Client) API() *model.API { return c.api.Load() }

// Rediscover reads discovery again, with requests sent after this call.
func (c *Client) Rediscover(ctx context.Context) error {
	return c.discovering.do(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		return c.discover(ctx)
	})
}

func (c *Client) discover(ctx context.Context) error {
	var (
		group        errgroup.Group
		core, others []servedVersion
		version      struct{ GitVersion string }
	)
	last := c.api.Load()
	group.Go(func() (err error) { core, err = c.servedUnder(ctx, "/api"); return err })
	group.Go(func() (err error) { others, err = c.servedUnder(ctx, "/apis"); return err })
	group.Go(func() error { return c.getJSON(ctx, "/version", acceptJSON, &version) })
	if last == nil {
		group.Go(func() error { return c.checkStarted(ctx) })
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("discovery: %w", err)
	}
	next := newAPI(version.GitVersion, append(core, others...))
	if reflect.DeepEqual(last, next) {
		return nil
	}
	if last != nil {
		// A kind that is not served has no objects, so a change needs the same proof as a list.
		if err := cmp.Or(c.checkStarted(ctx), c.Verify(ctx)); err != nil {
			return fmt.Errorf("discovery: %w", err)
		}
		defer signal(c.rediscovered)
	}
	c.api.Store(next)
	return nil
}

// checkStarted fails while the server's discovery may still lack its CRDs and
// APIServices. Any other kind of ill health is no reason to distrust it.
func (c *Client) checkStarted(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Server()+"/readyz", http.NoBody)
	if err != nil {
		return err
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return c.unreachable(ctx, err)
	}
	defer func() { _ = resp.Body.Close() }()
	if checks, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<16)); strings.Contains(string(checks), "[-]poststarthook/") {
		return errStarting
	}
	return nil
}

func (c *Client) getJSON(ctx context.Context, path, accept string, into any) error {
	body, err := c.get(ctx, path, accept, nil)
	if err == nil && json.Unmarshal(body, into) != nil {
		return errNotAPI
	}
	return err
}

// servedUnder gives each group's versions, the preferred one first.
func (c *Client) servedUnder(ctx context.Context, root string) ([]servedVersion, error) {
	var answer struct {
		Kind  string
		Items []struct {
			Metadata struct{ Name string }
			Versions []servedVersion
		}
		Versions []string
		Groups   []metav1.APIGroup
	}
	if err := c.getJSON(ctx, root, acceptDiscovery, &answer); err != nil {
		return nil, err
	}
	var served []servedVersion
	switch answer.Kind {
	case "APIGroupDiscoveryList":
		for _, group := range answer.Items {
			for _, version := range group.Versions {
				version.group = group.Metadata.Name
				served = append(served, version)
			}
		}
		return served, nil
	case "APIVersions":
		for _, version := range answer.Versions {
			served = append(served, servedVersion{Version: version})
		}
	case "APIGroupList":
		for _, group := range answer.Groups {
			for _, version := range group.Versions {
				served = append(served, servedVersion{group: group.Name, Version: version.Version})
			}
		}
	default:
		return nil, errNotAPI
	}
	var wg sync.WaitGroup
	for i := range served {
		wg.Go(func() { c.fillResources(ctx, root, &served[i]) })
	}
	wg.Wait()
	return served, nil
}

// fillResources serves a cluster that has no aggregated discovery.
func (c *Client) fillResources(ctx context.Context, root string, version *servedVersion) {
	var list metav1.APIResourceList
	if c.getJSON(ctx, root+"/"+groupVersion(version.group, version.Version), acceptJSON, &list) != nil || list.GroupVersion == "" {
		version.Freshness = "Stale"
		return
	}
	for _, r := range list.APIResources {
		if strings.Contains(r.Name, "/") {
			continue
		}
		resource := servedResource{Resource: r.Name, Verbs: r.Verbs, ShortNames: r.ShortNames}
		resource.ResponseKind.Kind = r.Kind
		if r.Namespaced {
			resource.Scope = "Namespaced"
		}
		version.Resources = append(version.Resources, resource)
	}
}

func newAPI(serverVersion string, served []servedVersion) *model.API {
	api := &model.API{Version: serverVersion, Kinds: map[model.GroupKind]model.APIKind{}, Failed: map[string]string{}}
	for _, version := range served {
		if version.Freshness == "Stale" {
			api.Failed[version.group] = fmt.Sprintf("APIService %s.%s does not answer", version.Version, version.group)
			continue
		}
		apiVersion := groupVersion(version.group, version.Version)
		api.Versions = append(api.Versions, apiVersion)
		for _, r := range version.Resources {
			kind := model.GroupKind{Group: version.group, Kind: r.ResponseKind.Kind}
			if kind.Kind == "" {
				continue
			}
			api.Versions = append(api.Versions, apiVersion+"/"+kind.Kind)
			if _, have := api.Kinds[kind]; have || kind.Canonical() != kind || !slices.Contains(r.Verbs, "list") {
				continue
			}
			api.Kinds[kind] = model.APIKind{
				Resource: r.Resource, Version: version.Version, Namespaced: r.Scope == "Namespaced", ShortNames: r.ShortNames,
				ReadOnly: !slices.Contains(r.Verbs, "delete"),
			}
		}
	}
	slices.Sort(api.Versions)
	api.Versions = slices.Compact(api.Versions)
	return api
}
