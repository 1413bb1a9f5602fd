package reap_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"unwind/engine/model"
	"unwind/kube"
	"unwind/kube/reap"
	"unwind/test/kubetest"
)

// BenchmarkAgainstRawDeletes compares copying and deleting with 32 bare DELETEs in parallel.
func BenchmarkAgainstRawDeletes(b *testing.B) {
	const count = 1000
	w := kubetest.New(b)
	client := w.Connect(kube.Target{})
	raw, err := rest.HTTPClientFor(w.User.Config())
	w.Must(err)
	fill := func() (made []model.Meta) {
		for i := range count {
			made = append(made, w.ConfigMap(w.Namespace, fmt.Sprint("item-", i)))
		}
		return made
	}
	var floor, copying, deleting time.Duration
	for b.Loop() {
		made, began := fill(), time.Now()
		var group errgroup.Group
		group.SetLimit(32)
		for _, meta := range made {
			group.Go(func() error { return rawDelete(b, raw, w.Plane.URL, meta.Ref) })
		}
		w.Must(group.Wait())
		floor += time.Since(began)

		made, began = fill(), time.Now()
		copies, _ := reap.Copies(b.Context(), client, instances(made...), reap.CopyOptions{Population: func(model.GroupKind, string) int { return count }})
		copying += time.Since(began)
		var steps []model.Step
		for _, meta := range made {
			steps = append(steps, step(model.OpDelete, meta))
		}
		began = time.Now()
		reap.Run(b.Context(), client, steps, always, func(r model.Result) {
			if r.Outcome != model.Done || copies[r.Step.UID].Body == nil {
				b.Errorf("result = %+v", r)
			}
		})
		deleting += time.Since(began)
	}
	b.ReportMetric(copying.Seconds()/floor.Seconds(), "copy/floor")
	b.ReportMetric(deleting.Seconds()/floor.Seconds(), "delete/floor")
}

func rawDelete(b *testing.B, client *http.Client, server string, ref model.Ref) error {
	req, err := http.NewRequestWithContext(b.Context(), http.MethodDelete, server+"/api/v1/namespaces/"+ref.Namespace+"/configmaps/"+ref.Name,
		strings.NewReader(`{"propagationPolicy": "Background"}`))
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode == http.StatusOK {
		return err
	}
	return fmt.Errorf("deleting %s: %s", ref, resp.Status)
}
