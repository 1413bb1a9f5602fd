package status

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"unwind/engine"
	"unwind/engine/model"
)

// ErrNoDaemon means that nothing listens on the socket. Any other failure to
// connect leaves open whether a daemon runs.
var ErrNoDaemon = errors.New("no daemon answers")

// Client is a daemon's Service, over its socket.
type Client struct {
	path string
	http *http.Client
}

var _ engine.Service = (*Client)(nil)

// Dial checks that something listens at path.
func Dial(ctx context.Context, path string) (*Client, error) {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "unix", path)
	}
	conn, err := dial(ctx, "", "")
	switch {
	case err == nil:
		conn.Close()
		return &Client{path, &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}}, nil
	case len(path) > maxPath, errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED),
		errors.Is(err, syscall.ENOTSOCK), errors.Is(err, syscall.ENOTDIR):
		return nil, fmt.Errorf("%w on %s", ErrNoDaemon, path)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("socket %s: %w; run this as root, as the daemon's user, or as a member of the socket's group", path, fs.ErrPermission)
	}
	return nil, err
}

// Health fails unless the daemon's loop is turning.
func (c *Client) Health(ctx context.Context) error { return c.copy(ctx, "/healthz", io.Discard) }

// Status implements engine.Service.
func (c *Client) Status(ctx context.Context) (model.Report, error) {
	return get[model.Report](ctx, c, "/v1/status", nil)
}

// Watch implements engine.Service. It returns nil if the daemon stops cleanly.
func (c *Client) Watch(ctx context.Context, show func(model.Report) error) error {
	body, err := c.send(ctx, http.MethodGet, "/v1/status?watch", nil)
	if err != nil {
		return err
	}
	defer body.Close()
	for reports := json.NewDecoder(body); ; {
		var report model.Report
		if err := reports.Decode(&report); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return c.broken(err)
		}
		if err := show(report); err != nil {
			return err
		}
	}
}

// Plan implements engine.Service.
func (c *Client) Plan(ctx context.Context, req model.PlanRequest) (model.Report, error) {
	return get[model.Report](ctx, c, "/v1/plan", url.Values{"rev": {req.Rev}, "source": {req.Source}})
}

// Orphans implements engine.Service.
func (c *Client) Orphans(ctx context.Context) (model.Report, error) {
	return get[model.Report](ctx, c, "/v1/orphans", nil)
}

// History implements engine.Service.
func (c *Client) History(ctx context.Context, since time.Time) (model.History, error) {
	return get[model.History](ctx, c, "/v1/history", url.Values{"since": {since.Format(time.RFC3339Nano)}})
}

// Why implements engine.Service.
func (c *Client) Why(ctx context.Context, what model.Selector) (model.Explanation, error) {
	return get[model.Explanation](ctx, c, "/v1/why",
		url.Values{"kind": {what.Kind}, "name": {what.Name}, "namespace": {what.Namespace}, "cluster": {what.Cluster}})
}

// Doctor implements engine.Service.
func (c *Client) Doctor(ctx context.Context) (model.Diagnosis, error) {
	return get[model.Diagnosis](ctx, c, "/v1/doctor", nil)
}

// Act implements engine.Service. The daemon sets req.By itself.
func (c *Client) Act(ctx context.Context, req model.Request) (model.Receipt, error) {
	body, err := json.Marshal(req)
	if err != nil {
		return model.Receipt{}, err
	}
	return ask[model.Receipt](ctx, c, http.MethodPost, "/v1/"+string(req.Verb), body)
}

// Backup implements engine.Service.
func (c *Client) Backup(ctx context.Context, to io.Writer) error {
	return c.copy(ctx, "/v1/state/backup", to)
}

// CheckState implements engine.Service.
func (c *Client) CheckState(ctx context.Context) (string, error) {
	check, err := get[Check](ctx, c, "/v1/state/check", nil)
	return check.Message, err
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	return ask[T](ctx, c, http.MethodGet, path+"?"+query.Encode(), nil)
}

func ask[T any](ctx context.Context, c *Client, method, target string, request []byte) (answer T, err error) {
	body, err := c.send(ctx, method, target, request)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&answer); err != nil {
		return answer, c.broken(err)
	}
	return answer, nil
}

func (c *Client) copy(ctx context.Context, target string, to io.Writer) error {
	body, err := c.send(ctx, http.MethodGet, target, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err = io.Copy(to, body); errors.Is(err, io.ErrUnexpectedEOF) {
		return c.broken(err)
	}
	return err
}

func (c *Client) send(ctx context.Context, method, target string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://unwind"+target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.broken(errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	refusal := &httpError{code: response.StatusCode}
	if json.NewDecoder(response.Body).Decode(refusal) != nil || refusal.Message == "" {
		return nil, fmt.Errorf("socket %s answered %s; is it unwind's?", c.path, response.Status)
	}
	return nil, refusal
}

func (c *Client) broken(err error) error {
	return fmt.Errorf("the daemon on %s did not finish its answer: %w", c.path, err)
}
