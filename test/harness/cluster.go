package harness

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"unwind/test/controlplane"
)

// Patience bounds every wait. It is long because a loaded machine is no reason
// to fail; UNWIND_TEST_PATIENCE=30s shortens it while you debug.
var Patience = func() time.Duration {
	if patience, err := time.ParseDuration(os.Getenv("UNWIND_TEST_PATIENCE")); err == nil {
		return patience
	}
	return 3 * time.Minute
}()

// Cluster is one test's view of a control plane.
type Cluster struct {
	Name  string
	Plane *controlplane.Plane
	// User is who unwind is there. The test itself acts as someone else.
	User   controlplane.User
	Client dynamic.Interface

	t    T
	mu   sync.Mutex
	uids map[string]types.UID
}

func (w *World) connect(t T, name string, plane *controlplane.Plane) *Cluster {
	t.Helper()
	client, err := dynamic.NewForConfig(plane.Admin("test").Config())
	must(t, err)
	c := &Cluster{Name: name, Plane: plane, User: plane.Admin(w.Unique("unwind")), Client: client, t: t, uids: map[string]types.UID{}}
	w.destinations[name], w.destinations[plane.URL] = c, c
	t.Cleanup(c.checkDeletes)
	c.Apply(Namespace(w.NS))
	return c
}

// Entry gives the cluster's entry for the config, as its User.
func (c *Cluster) Entry(servers ...string) ClusterEntry {
	return ClusterEntry{Name: c.Name, Kubeconfig: c.User.Kubeconfig(), Servers: servers}
}

// Resource gives the client for an object's kind and namespace.
func (c *Cluster) Resource(o Object) dynamic.ResourceInterface {
	if o.clusterScoped() {
		return c.Client.Resource(o.resource())
	}
	return c.Client.Resource(o.resource()).Namespace(o.GetNamespace())
}

// Apply applies objects by hand, with no tracking mark, and notes their UIDs for
// ExpectUntouched.
func (c *Cluster) Apply(objects ...Object) {
	c.t.Helper()
	c.ApplyAs("kubectl", objects...)
}

// Borrow applies objects that would disturb other tests, until this one ends.
func (c *Cluster) Borrow(objects ...Object) {
	c.t.Helper()
	c.t.Cleanup(func() { c.Delete(objects...) })
	c.Apply(objects...)
}

// ApplyAs is Apply under a field manager's name.
func (c *Cluster) ApplyAs(manager string, objects ...Object) {
	c.t.Helper()
	for _, containers := range []bool{true, false} {
		var group errgroup.Group
		group.SetLimit(16)
		for _, o := range objects {
			if containers == slices.Contains([]string{"Namespace", "CustomResourceDefinition"}, o.GetKind()) {
				group.Go(func() error { return c.applyOne(manager, o) })
			}
		}
		must(c.t, group.Wait())
	}
}

func (c *Cluster) applyOne(manager string, o Object) error {
	for deadline := time.Now().Add(Patience); ; time.Sleep(100 * time.Millisecond) {
		live, err := c.Resource(o).Apply(context.Background(), o.GetName(), o.Unstructured, metav1.ApplyOptions{FieldManager: manager, Force: true})
		// A new CRD, or a new Namespace's ServiceAccount, takes a moment.
		if early := apierrors.IsNotFound(err) || apierrors.IsForbidden(err); early && time.Now().Before(deadline) {
			continue
		} else if err != nil {
			return fmt.Errorf("applying %s: %w", o, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.uids[o.path()] == "" {
			c.uids[o.path()] = live.GetUID()
		}
		return nil
	}
}

// Find gives the live object, if there is one.
func (c *Cluster) Find(o Object) (live Object, found bool) {
	c.t.Helper()
	got, err := c.Resource(o).Get(context.Background(), o.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Object{}, false
	}
	must(c.t, err)
	return Object{got}, true
}

// Get gives the live object, waiting for it if need be.
func (c *Cluster) Get(o Object) (live Object) {
	c.t.Helper()
	c.Eventually(o.String()+" exists", func() (found bool) {
		live, found = c.Find(o)
		return found
	})
	return live
}

// List gives the live objects of an object's kind and namespace.
func (c *Cluster) List(like Object) []Object {
	c.t.Helper()
	list, err := c.Resource(like).List(context.Background(), metav1.ListOptions{})
	must(c.t, err)
	objects := make([]Object, len(list.Items))
	for i := range objects {
		objects[i] = Object{&list.Items[i]}
	}
	return objects
}

// Patch sends a merge patch, given as YAML.
func (c *Cluster) Patch(o Object, patch string, subresource ...string) {
	c.t.Helper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	must(c.t, err)
	_, err = c.Resource(o).Patch(context.Background(), o.GetName(), types.MergePatchType, data, metav1.PatchOptions{}, subresource...)
	must(c.t, err)
}

// Unfinalize takes every finalizer off an object.
func (c *Cluster) Unfinalize(o Object) {
	c.t.Helper()
	c.Patch(o, "metadata: {finalizers: null}")
}

// Delete deletes objects in the background, without waiting. Applying one again
// notes its new UID.
func (c *Cluster) Delete(objects ...Object) {
	c.t.Helper()
	for _, o := range objects {
		c.DeleteWith(metav1.DeletePropagationBackground, o)
		delete(c.uids, o.path())
	}
}

// DeleteWith deletes an object with the given propagation, without waiting.
func (c *Cluster) DeleteWith(policy metav1.DeletionPropagation, o Object) {
	c.t.Helper()
	err := c.Resource(o).Delete(context.Background(), o.GetName(), metav1.DeleteOptions{PropagationPolicy: &policy})
	if !apierrors.IsNotFound(err) {
		must(c.t, err)
	}
}

// Eventually waits until a condition holds.
func (c *Cluster) Eventually(what string, holds func() bool) {
	c.t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; !holds(); pause = min(2*pause, 300*time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// AwaitGone waits until none of the objects exists.
func (c *Cluster) AwaitGone(objects ...Object) {
	c.t.Helper()
	for _, o := range objects {
		c.Eventually(o.String()+" is gone", func() bool {
			_, found := c.Find(o)
			return !found
		})
	}
}

// AwaitTerminating waits until an object has been deleted but is still there.
func (c *Cluster) AwaitTerminating(o Object) {
	c.t.Helper()
	c.Eventually(o.String()+" is terminating", func() bool { return c.Get(o).GetDeletionTimestamp() != nil })
}

// ExpectGone checks that none of the objects exists, now.
func (c *Cluster) ExpectGone(objects ...Object) {
	c.t.Helper()
	for _, o := range objects {
		if live, found := c.Find(o); found {
			c.t.Fatalf("%s is still in %s (finalizers %v)", o, c.Name, live.GetFinalizers())
		}
	}
}

// ExpectUntouched checks that each object still has the UID that it had when the
// test first applied it, and is not terminating.
func (c *Cluster) ExpectUntouched(objects ...Object) {
	c.t.Helper()
	for _, o := range objects {
		switch live, found := c.Find(o); {
		case !found:
			c.t.Fatalf("%s is gone from %s", o, c.Name)
		case live.GetDeletionTimestamp() != nil:
			c.t.Fatalf("%s is terminating in %s", o, c.Name)
		case live.GetUID() != c.uids[o.path()]:
			c.t.Fatalf("%s has the UID %s, but was applied as %q", o, live.GetUID(), c.uids[o.path()])
		}
	}
}
