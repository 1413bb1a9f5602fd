package kube

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	minWatchSeconds  = 300
	watchOpenTimeout = 15 * time.Second
	maxEventBytes    = 64 << 20
)

// ErrWatchCut means that the server closed a watch in good order, but early.
var ErrWatchCut = errors.New("the server ended the watch")

// Watcher receives a watch.
type Watcher struct {
	// Opened is called once the server has accepted the watch.
	Opened  func()
	Changed func(object Object, deleted bool)
}

// Watch follows q from a resourceVersion for some minutes, and gives the version
// to go on from. The error is nil only if the watch ran its full time.
func (c *Client) Watch(ctx context.Context, q Query, from string, w Watcher) (string, error) {
	seconds := minWatchSeconds + rand.IntN(minWatchSeconds) //nolint:gosec // spreads renewals; no secret
	lifetime := time.Duration(seconds) * time.Second
	ctx, cancel := context.WithTimeout(ctx, lifetime+2*requestTimeout)
	defer cancel()

	resp, err := c.openWatch(ctx, cancel, q, from, seconds)
	if err != nil {
		return from, fmt.Errorf("watching %s: %w", q.Kind, err)
	}
	defer func() { _ = resp.Body.Close() }()
	opened := time.Now()
	w.Opened()

	next, apiVersion := eventReader(resp), c.apiVersion(q.Kind)
	for {
		event, err := next()
		switch {
		case errors.Is(err, io.EOF) && time.Since(opened) >= lifetime-5*time.Second:
			return from, nil
		case errors.Is(err, io.EOF):
			return from, fmt.Errorf("watching %s: %w", q.Kind, ErrWatchCut)
		case err != nil:
			return from, fmt.Errorf("watching %s: %w", q.Kind, c.unreachable(ctx, err))
		case event.Type == "ERROR":
			status := metav1.Status{Message: "the server reported an error"}
			_, _ = decode(event.Object.Raw, &status)
			return from, fmt.Errorf("watching %s: %w", q.Kind, statusError(&status))
		}
		object, err := c.decodeObject(q.Kind, apiVersion, event.Object.Raw, q.Full)
		if err != nil || object.Version == "" {
			return from, fmt.Errorf("watching %s: %w", q.Kind, errNotAPI)
		}
		from = object.Version
		if event.Type != "BOOKMARK" {
			w.Changed(object, event.Type == "DELETED")
		}
	}
}

func (c *Client) openWatch(ctx context.Context, giveUp func(), q Query, from string, seconds int) (*http.Response, error) {
	path, err := c.path(q.Kind, "", q.Namespace, "")
	if err != nil {
		return nil, err
	}
	r := request{method: http.MethodGet, path: path, query: q.values(), accept: acceptMetadata}
	if q.Full {
		r.accept = acceptJSON
	}
	r.query.Set("watch", "true")
	r.query.Set("allowWatchBookmarks", "true")
	r.query.Set("resourceVersion", from)
	r.query.Set("timeoutSeconds", strconv.Itoa(seconds))
	for try := 1; ; try++ {
		if err := c.awaitTurn(ctx, r); err != nil {
			return nil, err
		}
		unanswered := time.AfterFunc(watchOpenTimeout, giveUp)
		resp, err := c.open(ctx, r)
		unanswered.Stop()
		if !IsThrottled(err) || try == maxThrottledTries || sleep(ctx, time.Duration(try)*50*time.Millisecond) != nil {
			return resp, err
		}
	}
}

func eventReader(resp *http.Response) func() (metav1.WatchEvent, error) {
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), protobufType) {
		decoder := jsontext.NewDecoder(resp.Body, asServed)
		return func() (event metav1.WatchEvent, err error) {
			err = json.UnmarshalDecode(decoder, &event)
			return event, err
		}
	}
	stream := bufio.NewReader(resp.Body)
	return func() (event metav1.WatchEvent, err error) {
		var header [4]byte
		if _, err := io.ReadFull(stream, header[:]); err != nil {
			return event, err
		}
		size := binary.BigEndian.Uint32(header[:])
		if size > maxEventBytes {
			return event, errNotAPI
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(stream, frame); err != nil {
			return event, io.ErrUnexpectedEOF
		}
		err = event.Unmarshal(frame)
		return event, err
	}
}
