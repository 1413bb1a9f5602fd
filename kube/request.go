package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"unwind/engine/model"
)

const (
	// requestTimeout outlasts the slowest admission webhook.
	requestTimeout       = 45 * time.Second
	maxRetryAfterSeconds = 30
	maxThrottledTries    = 8
	maxReadTries         = 3
	maxResponseBytes     = 1 << 30

	acceptJSON         = "application/json"
	acceptMetadata     = protobufType + ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	acceptMetadataList = protobufType + ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

type request struct {
	method, path        string
	query               url.Values
	accept, contentType string
	body                []byte
	// gate is asked after every wait, just before the request leaves.
	gate func() bool
	// urgent skips the queue, so that a backlog is not taken for an outage.
	urgent bool
}

// path gives the URL path of an object or, with no name, of a collection. An
// empty apiVersion means the preferred one.
func (c *Client) path(kind model.GroupKind, apiVersion, namespace, name string) (string, error) {
	api := c.API()
	served, ok := api.Kinds[kind]
	if !ok {
		if why, failed := api.Failed[kind.Group]; failed {
			return "", errors.New(why)
		}
		return "", fmt.Errorf("%s: %w", kind, ErrUnserved)
	}
	apiVersion = cmp.Or(apiVersion, groupVersion(kind.Group, served.Version))
	group, version, grouped := strings.Cut(apiVersion, "/")
	if !grouped {
		group, version = "", apiVersion
	}
	if group != kind.Group || version == "" {
		return "", fmt.Errorf("%s is not served as apiVersion %q", kind, apiVersion)
	}
	for _, segment := range []string{version, namespace, name} {
		if segment == "." || segment == ".." || strings.ContainsAny(segment, "/%") {
			return "", fmt.Errorf("%q is not a valid name in Kubernetes", segment)
		}
	}
	path := "/api/" + apiVersion
	if grouped {
		path = "/apis/" + apiVersion
	}
	if err := c.inScope(served, namespace); err != nil {
		return "", err
	}
	if served.Namespaced && namespace != "" {
		path += "/namespaces/" + namespace
	}
	path += "/" + served.Resource
	if name != "" {
		path += "/" + name
	}
	return path, nil
}

// objectPath never gives a collection's path, whatever the ref lacks.
func (c *Client) objectPath(ref model.Ref, apiVersion string) (string, error) {
	switch {
	case ref.Cluster != "" && ref.Cluster != c.id:
		return "", fmt.Errorf("%s belongs to another cluster", ref)
	case ref.Name == "":
		return "", fmt.Errorf("a %s has no name", ref.Kind)
	case ref.Namespace == "" && c.API().Kinds[ref.GroupKind].Namespaced:
		return "", fmt.Errorf("%s has no namespace", ref)
	}
	return c.path(ref.GroupKind, apiVersion, ref.Namespace, ref.Name)
}

func groupVersion(group, version string) string {
	if group == "" {
		return version
	}
	return group + "/" + version
}

// get reads, and tries again briefly after a passing fault.
func (c *Client) get(ctx context.Context, path, accept string, query url.Values) ([]byte, error) {
	return c.retry(ctx, request{method: http.MethodGet, path: path, accept: accept, query: query})
}

func (c *Client) retry(ctx context.Context, r request) ([]byte, error) {
	for try := 1; ; try++ {
		body, err := c.persist(ctx, r)
		if err == nil || try == maxReadTries || !transient(err) || sleep(ctx, time.Duration(try*try)*25*time.Millisecond) != nil {
			return body, err
		}
	}
}

func transient(err error) bool {
	_, unreachable := errors.AsType[*unreachableError](err)
	return Code(err) >= http.StatusInternalServerError || unreachable && !errors.Is(err, context.DeadlineExceeded)
}

// persist repeats a request only while the server turns it away unprocessed.
func (c *Client) persist(ctx context.Context, r request) ([]byte, error) {
	for try := 1; ; try++ {
		body, err := c.send(ctx, r)
		if !IsThrottled(err) || try == maxThrottledTries || sleep(ctx, time.Duration(try)*50*time.Millisecond) != nil {
			return body, err
		}
	}
}

// send makes exactly one request, when the client's limits allow.
func (c *Client) send(ctx context.Context, r request) ([]byte, error) {
	if !r.urgent {
		select {
		case c.slots <- struct{}{}:
			defer func() { <-c.slots }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err := c.awaitTurn(ctx, r); err != nil {
		return nil, err
	}
	if r.gate != nil && !r.gate() {
		return nil, ErrWithdrawn
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	resp, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	var body bytes.Buffer
	body.Grow(int(min(max(resp.ContentLength, 0), 1<<20)) + bytes.MinRead)
	if _, err := body.ReadFrom(io.LimitReader(resp.Body, maxResponseBytes)); err != nil {
		return nil, c.unreachable(ctx, err)
	}
	return body.Bytes(), nil
}

func (c *Client) awaitTurn(ctx context.Context, r request) error {
	if c.limiter != nil && !r.urgent {
		if err := c.limiter.Wait(ctx); err != nil {
			return err
		}
	}
	for {
		wait := time.Until(time.Unix(0, c.quietUntil.Load()))
		if err := sleep(ctx, wait); err != nil || wait <= 0 {
			return err
		}
	}
}

// open gives a successful response, whose body the caller closes.
func (c *Client) open(ctx context.Context, r request) (*http.Response, error) {
	if replaced := c.replaced.Load(); replaced != nil {
		return nil, replaced
	}
	address := *c.base
	address.Path += r.path
	address.RawQuery = r.query.Encode()
	req, err := http.NewRequestWithContext(ctx, r.method, address.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", cmp.Or(r.accept, acceptJSON))
	if r.body != nil {
		req.Header.Set("Content-Type", cmp.Or(r.contentType, acceptJSON))
	}
	resp, err := c.transport.RoundTrip(req)
	switch {
	case errors.Is(err, ErrReadOnly):
		return nil, err
	case err != nil:
		return nil, c.unreachable(ctx, err)
	case resp.StatusCode >= http.StatusOK && resp.StatusCode < http.StatusMultipleChoices:
		return resp, nil
	}
	defer func() { _ = resp.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	refused := refusal(resp, body)
	c.heed(refused)
	return nil, refused
}

// heed lets a refusal of one request govern the others.
func (c *Client) heed(refused *StatusError) {
	switch {
	case refused.Code == http.StatusUnauthorized:
		signal(c.troubled)
	case strings.Contains(refused.Message, "storage is (re)initializing"):
		// One kind's cache is warming up, which says nothing about load.
	case refused.retryAfter > 0 || IsThrottled(refused):
		until := time.Now().Add(cmp.Or(refused.retryAfter, 250*time.Millisecond)).UnixNano()
		for {
			old := c.quietUntil.Load()
			if old >= until || c.quietUntil.CompareAndSwap(old, until) {
				return
			}
		}
	}
}

func (c *Client) unreachable(ctx context.Context, cause error) error {
	if !errors.Is(ctx.Err(), context.Canceled) {
		signal(c.troubled)
	}
	return &unreachableError{server: c.Server(), cause: cause}
}
