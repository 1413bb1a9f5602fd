//go:build peers

package peers

import (
	"slices"
	"testing"
	"time"

	"unwind/test/harness"
	"unwind/test/peers/argocd"
)

// In these tests Git proves a removal, and Argo CD would not delete the object.

// expectWait checks that unwind, having read all that Argo CD has to say, still waits.
func (w *world) expectWait(d *harness.Daemon, verdict string, o harness.Object) harness.Item {
	w.t.Helper()
	w.awaitArgoCD()
	d.Await(o.String()+" is "+verdict+", or is deleted", func(r harness.Report) bool {
		item, _ := r.Find(o)
		return item.Is(verdict) || item.Is("deleted")
	})
	report := d.AwaitReconcile()
	w.ExpectNoDeletes()
	return report.Expect(verdict, o)
}

func (w *world) awaitField(o harness.Object, path, value string) {
	w.t.Helper()
	w.Eventually(o.String()+" has "+path+": "+value, func() bool { return w.Get(o).Field(path) == value })
}

func (w *world) syncByHand(app harness.Object) {
	w.t.Helper()
	w.Patch(app, "{operation: {initiatedBy: {username: test}, sync: {}}, status: {operationState: null}}")
	w.awaitField(app, "status.operationState.phase", "Succeeded")
}

func TestPinnedAppWaitsThroughARepoServerOutage(t *testing.T) {
	w := newWorld(t, false)
	kept, dropped := w.ConfigMap("kept"), w.ConfigMap("dropped")
	// With no targetRevision in Git, the root leaves the live one alone.
	app := w.Declare(w.app("shop").Set("spec.source.targetRevision", "null"), kept, dropped)
	w.deploy(false, kept, dropped)
	d := w.startUnwind()
	w.Patch(app, "spec: {source: {targetRevision: '"+w.Repo.Head()+"'}}")
	w.Fill(app, kept)
	w.expectWait(d, "wait/argocd-behind", dropped)

	restart := w.stopRepoServer()
	w.push()
	w.awaitField(app, "status.sync.status", "Unknown")
	w.expectWait(d, "wait/argocd-behind", dropped)

	restart()
	w.expectWait(d, "wait/argocd-behind", dropped)
	w.Patch(app, "spec: {source: {targetRevision: null}}")
	w.finish(d, dropped)
}

// Argo CD's schedules count in minutes, so this test takes up to two.
func TestDropWaitsUntilADenyWindowEnds(t *testing.T) {
	w := newWorld(t, false)
	project := w.Project(w.Unique("shop"))
	w.Apply(project)
	edited, dropped := w.ConfigMap("edited"), w.ConfigMap("dropped")
	app := w.Declare(w.app("shop").Set("spec.project", "%s", project.GetName()), edited, dropped)
	w.deploy(false, edited, dropped)
	d := w.startUnwind()

	denyUntil := func(end time.Time) {
		start := end.Add(-time.Hour).UTC()
		w.Apply(project.Set("spec.syncWindows", `[{kind: deny, schedule: "%d %d * * *", duration: 1h, applications: ["*"]}]`, start.Minute(), start.Hour()))
	}
	denyUntil(time.Now().Add(50 * time.Minute))
	w.Fill(app, edited.Set("data.key", "changed"))
	w.expectWait(d, "wait/sync-window", dropped)
	if w.Get(edited).Field("data.key") == "changed" {
		t.Fatal("Argo CD synced during the window")
	}

	end := time.Now().Add(time.Minute).Truncate(time.Minute)
	denyUntil(end)
	time.Sleep(time.Until(end))
	w.finish(d, dropped)
	w.awaitField(edited, "data.key", "changed")
	if at := w.Deletion(dropped).Received; at.Before(end) {
		t.Errorf("it was deleted at %s, and the window ended at %s", at, end)
	}
}

func TestDropWaitsWhileTheSyncFails(t *testing.T) {
	w := newWorld(t, false)
	frozen, dropped := w.ConfigMap("frozen").Set("immutable", "true"), w.ConfigMap("dropped")
	app := w.Declare(w.app("shop").Set("spec.syncPolicy.retry", "{}"), frozen, dropped)
	w.deploy(false, frozen, dropped)
	d := w.startUnwind()

	w.Fill(app, frozen.Set("data.key", "changed"))
	w.push()
	w.awaitField(app, "status.operationState.phase", "Failed")
	w.expectWait(d, "wait/argocd-behind", dropped)

	// No sync follows, since nothing but the dropped object is out of sync.
	w.Fill(app, frozen)
	w.finish(d, dropped)
}

func TestDropWaitsForASyncThatCouldSeeIt(t *testing.T) {
	w := newWorld(t, false)
	project := w.Project(w.Unique("shop"))
	w.Apply(project)
	// A Namespace has no namespace in Argo CD's status, and must still be found in the result of a sync.
	kept, secret, namespace := w.ConfigMap("kept"), w.Secret("dropped"), harness.Namespace(w.Unique("dropped"))
	app := w.Declare(w.app("shop").Set("spec.project", "%s", project.GetName()), kept, secret, namespace)
	w.deploy(false, kept, secret, namespace)
	w.Declare(app.Set("spec.syncPolicy.automated", "null"), kept, secret, namespace)
	w.awaitArgoCD()
	d := w.startUnwind()
	awaitListed := func(listed bool) {
		w.Eventually("Argo CD has seen the project change", func() bool {
			w.awaitArgoCD()
			return listed == slices.ContainsFunc(parseLive(w.Get(app).Unstructured).Status.Resources, func(r resourceStatus) bool { return r.Name == secret.GetName() })
		})
	}

	w.Apply(project.Set("spec.namespaceResourceBlacklist", `[{group: "", kind: Secret}]`))
	w.Fill(app, kept)
	awaitListed(false)
	w.syncByHand(app)
	w.AwaitGone(namespace)

	w.Apply(project)
	awaitListed(true)
	d.AwaitItem("wait/argocd-behind", secret).Says("did not see it")
	w.syncByHand(app)
	w.AwaitGone(secret)
}

func TestDropWaitsAgainAfterARevertThatUnwindDidNotSee(t *testing.T) {
	w := newWorld(t, false)
	kept, dropped := w.ConfigMap("kept"), w.ConfigMap("dropped")
	app := w.Declare(w.app("shop"), kept, dropped)
	w.deploy(false, kept, dropped)
	w.Declare(app.Set("spec.syncPolicy.automated", "null"), kept, dropped)
	w.awaitArgoCD()
	d := w.startUnwind()
	w.Fill(app, kept)
	w.expectWait(d, "wait/argocd-behind", dropped)

	d.Stop()
	w.Fill(app, kept, dropped)
	w.awaitArgoCD()
	w.syncByHand(app)
	w.Fill(app, kept)
	w.awaitArgoCD()
	w.expectWait(w.Start(), "wait/argocd-behind", dropped).Says("by hand")

	w.syncByHand(app)
	w.AwaitGone(dropped)
}

// Argo CD prunes here, and so shows that it would not delete the object.
func TestDroppedObjectWithAnOwnerIsHeld(t *testing.T) {
	w := newWorld(t, false)
	owner, owned, plain := w.ConfigMap("owner"), w.ConfigMap("owned"), w.ConfigMap("plain")
	app := w.Declare(w.app("shop").Set("spec.syncPolicy.automated.prune", "true"), owner, owned, plain)
	w.deploy(false, owner, owned, plain)
	w.Patch(owned, "metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: "+owner.GetName()+", uid: '"+string(w.Get(owner).GetUID())+"'}]}")
	w.startUnwind().Stop()

	w.Fill(app, owner)
	w.awaitArgoCD()
	w.AwaitGone(plain)
	w.awaitArgoCD()
	w.awaitField(app, "status.sync.status", "Synced")
	item := w.expectWait(w.Start(), "hold/confirm", owned)
	item.Says("owns it and stays")

	w.Approve(item)
	w.AwaitGone(owned)
}

func TestSetThatKeepsItsAppsLeavesGit(t *testing.T) {
	w := newWorld(t, false)
	east, settings := w.app("east"), w.ConfigMap("settings")
	w.Fill(east, settings)
	set := w.Declare(w.AppSet(w.Unique("regions")).Finalized(argocd.Finalizer).
		Set("spec.generators", "[{list: {elements: [{name: %s}]}}]", east.GetName()).
		Set("spec.syncPolicy.applicationsSync", "create-update"))
	w.deploy(false, settings)
	d := w.startUnwind()
	before := []harness.Object{w.Get(east), w.Get(settings)}

	w.Repo.Remove("apps/" + set.GetName() + ".yaml")
	w.finish(d, set)
	for _, o := range before {
		if now, found := w.Find(o); !found || now.GetUID() != o.GetUID() || now.GetDeletionTimestamp() != nil {
			t.Errorf("%s did not survive", o)
		}
	}
}

// The set's controller notices the outage only at its next poll, so until then the set reports no error.
func TestCreateOnlySetWaitsThroughARepoServerOutage(t *testing.T) {
	p := newPlatform(t)
	p.set = p.set.Annotated("unwind.dev/prune", "true").Set("spec.syncPolicy.applicationsSync", "create-only")
	settings := p.ConfigMap("shop-settings")
	p.addService("shop", settings)
	p.addService("stays", p.ConfigMap("stays"))
	p.start()
	d := p.startUnwind()

	restart := p.stopRepoServer()
	p.Repo.Remove("svc/shop")
	p.Commit()
	d.Await("the app has left the set", func(r harness.Report) bool {
		item, _ := r.Find(settings)
		_, exists := p.Find(settings)
		return item.Is("wait/argocd-behind") || !exists
	})
	d.AwaitReconcile().Expect("wait/argocd-behind", p.app("shop"), settings).Says("may not have read the commit")
	p.ExpectNoDeletes()

	restart()
	p.Eventually("Argo CD has reached the repo-server again", func() bool {
		p.awaitArgoCD()
		return p.Get(p.app("stays")).Field("status.sync.revision") == p.Repo.Head()
	})
	p.finish(d, p.app("shop"), settings)
}

func TestUnsignedCommitWaits(t *testing.T) {
	w := newWorld(t, false)
	project := w.Project(w.Unique("shop"))
	w.Apply(project)
	kept, dropped := w.ConfigMap("kept"), w.ConfigMap("dropped")
	app := w.Declare(w.app("shop").Set("spec.project", "%s", project.GetName()), kept, dropped)
	w.deploy(false, kept, dropped)
	d := w.startUnwind()

	w.Apply(project.Set("spec.signatureKeys", "[{keyID: 0123456789ABCDEF}]"))
	w.Fill(app, kept)
	w.expectWait(d, "wait/argocd-behind", dropped)
	harness.ExpectText(t, summary(w.Get(app)), "a signature is required")

	w.Apply(project)
	w.finish(d, dropped)
}
