package harness

import (
	"maps"
	"net/http"
	"slices"

	"github.com/google/go-cmp/cmp"

	"unwind/test/controlplane"
)

// Requests gives unwind's requests so far, from the audit log.
func (c *Cluster) Requests() []controlplane.Request {
	c.t.Helper()
	requests, err := c.Plane.Requests(c.User.Name)
	must(c.t, err)
	return requests
}

// Writes gives unwind's requests that could change the cluster, Events included.
func (c *Cluster) Writes() []controlplane.Request {
	c.t.Helper()
	return slices.DeleteFunc(c.Requests(), func(r controlplane.Request) bool { return !r.IsWrite() })
}

// Deletes gives unwind's DELETEs, refused ones too: of the given objects, or all.
func (c *Cluster) Deletes(of ...Object) []controlplane.Request {
	c.t.Helper()
	return slices.DeleteFunc(c.Requests(), func(r controlplane.Request) bool {
		return r.Verb != "delete" || len(of) > 0 && !slices.ContainsFunc(of, func(o Object) bool { return o.path() == target(r) })
	})
}

func target(r controlplane.Request) string {
	return objectPath(r.Group, r.Resource, r.Namespace, r.Name)
}

// accepted counts a request whose client died before the answer: it is logged as
// a timeout or an abort, but may well have been carried out.
func accepted(r controlplane.Request) bool {
	return r.Code < http.StatusMultipleChoices || r.Code == http.StatusGatewayTimeout || r.Aborted
}

// ExpectNoDeletes checks that unwind has not so much as tried to delete anything.
func (c *Cluster) ExpectNoDeletes() {
	c.t.Helper()
	if deletes := c.Deletes(); len(deletes) > 0 {
		c.t.Fatalf("unwind sent DELETEs to %s: %q", c.Name, deletes)
	}
}

// ExpectDeleted checks that since the test began unwind has deleted these
// objects and no others, and that they are gone.
func (c *Cluster) ExpectDeleted(objects ...Object) {
	c.t.Helper()
	want, got := map[string]bool{}, map[string]bool{}
	for _, o := range objects {
		want[o.path()] = true
	}
	for _, r := range c.Deletes() {
		if accepted(r) {
			got[target(r)] = true
		}
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))); diff != "" {
		c.t.Fatalf("deletions in %s (- missing, + wrong):\n%s", c.Name, diff)
	}
	c.ExpectGone(objects...)
}

// Deletion gives unwind's first accepted DELETE of an object.
func (c *Cluster) Deletion(o Object) controlplane.Request {
	c.t.Helper()
	deletes := c.Deletes(o)
	first := slices.IndexFunc(deletes, accepted)
	if first < 0 {
		c.t.Fatalf("unwind did not delete %s in %s", o, c.Name)
	}
	return deletes[first]
}

// ExpectOrder checks that unwind deleted the objects one after another.
func (c *Cluster) ExpectOrder(objects ...Object) {
	c.t.Helper()
	for i := 1; i < len(objects); i++ {
		if first, then := objects[i-1], objects[i]; !c.Deletion(first).Received.Before(c.Deletion(then).Received) {
			c.t.Errorf("%s was deleted before %s", then, first)
		}
	}
}

// checkDeletes holds every test to the rules for how a DELETE is sent.
func (c *Cluster) checkDeletes() {
	// The API server refuses to swap an object's last foregroundDeletion finalizer
	// under a resourceVersion precondition, so a rescue sends its second try without.
	conflicted := map[string]bool{}
	for _, r := range c.Writes() {
		if r.Code == http.StatusConflict && r.ResourceVersion != "" {
			conflicted[r.UID] = true
		}
		orphansSet := r.Resource == "applicationsets" && r.Propagation == "Orphan"
		switch {
		case r.Verb == "deletecollection":
			c.t.Errorf("a whole collection was deleted: %s", r)
		case r.Verb != "delete" || r.Code >= http.StatusMultipleChoices:
		case r.Propagation != "Background" && !orphansSet:
			c.t.Errorf("not in the background: %s", r)
		case r.UID == "" || r.ResourceVersion == "" && !conflicted[r.UID]:
			c.t.Errorf("a precondition is missing (UID %q, resourceVersion %q): %s", r.UID, r.ResourceVersion, r)
		}
	}
}
