package harness

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// control calls reconcile at once, and then whenever an object changes, until
// stop is called or the test ends.
func (c *Cluster) control(watched Object, reconcile func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			watch, err := c.Resource(watched).Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + watched.GetName()})
			if err != nil {
				continue
			}
			for open := true; open; _, open = <-watch.ResultChan() {
				reconcile(ctx)
			}
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	c.t.Cleanup(stop)
	return stop
}

// Recreator is a controller that brings an object back whenever it goes.
type Recreator struct {
	Stop    func()
	created atomic.Int64
}

// Count is how many times it has created the object.
func (r *Recreator) Count() int { return int(r.created.Load()) }

// Recreate creates an object under a field manager's name whenever it is
// missing, for as long as each of while exists, even if terminating. That is how
// cert-manager before 1.12 treats an Ingress's Certificate.
func (c *Cluster) Recreate(manager string, o Object, while ...Object) *Recreator {
	c.t.Helper()
	r := &Recreator{}
	r.Stop = c.control(o, func(ctx context.Context) {
		if _, err := c.Resource(o).Get(ctx, o.GetName(), metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return
		}
		for _, cause := range while {
			if _, err := c.Resource(cause).Get(ctx, cause.GetName(), metav1.GetOptions{}); err != nil {
				return
			}
		}
		if _, err := c.Resource(o).Create(ctx, o.Unstructured, metav1.CreateOptions{FieldManager: manager}); err == nil {
			r.created.Add(1)
		}
	})
	c.Get(o)
	return r
}

// Operate clears an object's finalizers once it is terminating, but only while
// the operator's workload exists. Like a real clean-up it takes a moment, so an
// operator that is deleted too soon leaves the object stuck.
func (c *Cluster) Operate(o, workload Object) {
	c.control(o, func(ctx context.Context) {
		live, err := c.Resource(o).Get(ctx, o.GetName(), metav1.GetOptions{})
		if err != nil || live.GetDeletionTimestamp() == nil {
			return
		}
		time.Sleep(500 * time.Millisecond)
		if _, err := c.Resource(workload).Get(ctx, workload.GetName(), metav1.GetOptions{}); err == nil {
			_, _ = c.Resource(o).Patch(ctx, o.GetName(), types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		}
	})
}

// Operator builds a Deployment, which comes first, and the ServiceAccount and
// RBAC that let it write an API group in the world's namespace.
func (w *World) Operator(name, group string) []Object {
	const rbac = "rbac.authorization.k8s.io/v1"
	return []Object{
		w.Deployment(name).Set("spec.template.spec.serviceAccountName", "%s", name),
		w.Object("v1", "ServiceAccount", name),
		w.Object(rbac, "Role", name).Set("rules", `[{apiGroups: [%q], resources: ["*"], verbs: [get, list, watch, update, patch]}]`, group),
		w.Object(rbac, "RoleBinding", name).Set("subjects", "[{kind: ServiceAccount, name: %s, namespace: %s}]", name, w.NS).
			Set("roleRef", "{apiGroup: rbac.authorization.k8s.io, kind: Role, name: %s}", name),
	}
}
