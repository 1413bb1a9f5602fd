package harness

import (
	"fmt"
	"strings"

	"unwind/engine/model"
)

// Report is the JSON of plan, status, orphans or history.
type Report struct {
	model.Report
	t T
}

// Item is one object of a report.
type Item struct {
	model.Item
	t T
}

// Says checks that the item's detail or next command has each phrase.
func (i Item) Says(phrases ...string) Item {
	i.t.Helper()
	ExpectText(i.t, i.Detail+"\n"+i.Next, phrases...)
	return i
}

// Is reports whether the item has a verdict: an action, or "action/reason".
func (i Item) Is(verdict string) bool {
	return verdict == string(i.Action) || verdict == string(i.Action)+"/"+string(i.Reason)
}

// Find gives an object's item, if it has one.
func (r Report) Find(o Object) (Item, bool) {
	for _, item := range r.Items {
		if item.Group == o.GroupVersionKind().Group && item.Kind == o.GetKind() && item.Name == o.GetName() &&
			(item.Namespace == o.GetNamespace() || o.clusterScoped()) {
			return Item{item, r.t}, true
		}
	}
	return Item{t: r.t}, false
}

// Expect checks that each object has a verdict, such as "delete" or "hold/data",
// and gives the last one's item.
func (r Report) Expect(verdict string, objects ...Object) (item Item) {
	r.t.Helper()
	for _, o := range objects {
		if item, _ = r.Find(o); !item.Is(verdict) {
			r.t.Fatalf("%s is not %s in:\n%s", o, verdict, r)
		}
	}
	return item
}

// ExpectOnly is Expect, and checks that there is no other item.
func (r Report) ExpectOnly(verdict string, objects ...Object) Item {
	r.t.Helper()
	if len(r.Items) != len(objects) {
		r.t.Fatalf("want just %s as %s, but got:\n%s", objects, verdict, r)
	}
	return r.Expect(verdict, objects...)
}

// ExpectAbsent checks that none of the objects has an item.
func (r Report) ExpectAbsent(objects ...Object) {
	r.t.Helper()
	for _, o := range objects {
		if _, found := r.Find(o); found {
			r.t.Fatalf("%s should not be in:\n%s", o, r)
		}
	}
}

// String has the items, then every error and warning.
func (r Report) String() string {
	var text strings.Builder
	for _, i := range r.Items {
		fmt.Fprintf(&text, "  %s/%s %s %s %s/%s (app %s, id %s): %s\n", i.Action, i.Reason, i.Cluster, i.Kind, i.Namespace, i.Name, i.App, i.ID, i.Detail)
	}
	for _, app := range r.Apps {
		fmt.Fprintf(&text, "  app %s is %v: %s\n", app.Name, app.State, app.Detail)
	}
	fmt.Fprintf(&text, "  errors %q, warnings %q", r.Errors, r.Warnings)
	return text.String()
}
