package e2e

import (
	"slices"
	"testing"
	"time"
)

func TestGraceCountsAcrossRestarts(t *testing.T) {
	const grace = 2 * time.Second
	w := newWorld(t)
	settings := w.ConfigMap("settings")
	shop := w.AddApp("shop", settings)
	w.Settle()

	w.Config.Safety.Grace = "1h"
	w.RemoveApp("shop")
	blocked(w).ExpectOnly("wait/grace", shop, settings)
	w.ExpectNoDeletes()

	time.Sleep(grace)
	w.Config.Safety.Grace = grace.String()
	w.Once(done)
	w.ExpectDeleted(shop, settings)
}

func TestRevertCancelsARemoval(t *testing.T) {
	w := newWorld(t)
	w.AddApp("shop", w.ConfigMap("settings"))
	w.Settle()

	w.Config.Safety.Grace = "1h"
	w.RemoveApp("shop")
	w.Once(pending)
	w.Repo.Revert()
	w.Config.Safety.Grace = "0s"
	w.Once(done)
	w.ExpectNoDeletes()
}

func TestWaitsForArgoToCatchUp(t *testing.T) {
	w := newWorld(t)
	kept, dropped := w.ConfigMap("kept"), w.ConfigMap("dropped")
	shop := w.AddApp("shop", kept, dropped)
	w.Settle()
	w.Refresh(shop)
	w.Refresh(w.Root())

	w.Fill(shop, kept)
	blocked(w).ExpectOnly("wait/argocd-behind", dropped).Says("shop")
	w.Refresh(shop)
	w.Once(done)
	w.ExpectDeleted(dropped)

	// While the root still wants the Application, its self-heal would bring all back.
	w.RemoveApp("shop")
	blocked(w).Expect("wait/argocd-behind", shop)
	w.ExpectUntouched(shop, kept)
	w.Refresh(w.Root())
	w.Once(done)
	w.ExpectDeleted(dropped, shop, kept)
}

func TestWaitsForASyncByHand(t *testing.T) {
	w := newWorld(t)
	kept, dropped := w.ConfigMap("kept"), w.ConfigMap("dropped")
	shop := w.Declare(w.App("shop").Set("spec.syncPolicy", "null"), kept, dropped)
	w.Settle()
	w.RecordSync(shop)

	w.Fill(shop, kept)
	w.Refresh(shop)
	blocked(w).ExpectOnly("wait/argocd-behind", dropped)

	w.RecordSync(shop)
	w.Once(done)
	w.ExpectDeleted(dropped)
}

func TestWaitsForTheReplacement(t *testing.T) {
	w := newWorld(t)
	api, next := w.Deployment("api"), w.Deployment("api-v2")
	shop := w.AddApp("shop", api)
	w.Settle()

	w.Fill(shop, next)
	blocked(w).ExpectOnly("wait/replacement", api).Says("api-v2")
	w.Settle()
	w.ExpectDeleted(api)
}

func TestWaitsWhileOldPodsUseIt(t *testing.T) {
	w := newWorld(t)
	old, next := w.ConfigMap("cfg-aaa"), w.ConfigMap("cfg-bbb")
	web := w.Deployment("web")
	shop := w.AddApp("shop", old, web.Using(old))
	w.Settle()
	w.Eventually("there is a Pod", func() bool { return len(w.List(w.Pod(""))) == 1 })
	oldPod := w.List(w.Pod(""))[0]

	// No Pod ever becomes ready here, so a rolling update keeps the old one.
	w.Fill(shop, next, web.Using(next))
	w.Sync()
	blocked(w).ExpectOnly("wait/in-use", old).Says(oldPod.GetName())

	daemon := w.Start()
	daemon.AwaitItem("wait/in-use", old)
	w.Patch(web, "spec: {strategy: {type: Recreate, rollingUpdate: null}}")
	daemon.AwaitIdle()
	w.ExpectGone(oldPod)
	w.ExpectDeleted(old)
	if sets := w.List(w.Object("apps/v1", "ReplicaSet", "")); !slices.ContainsFunc(sets, func(o object) bool { return o.GetName() == oldPod.GetOwnerReferences()[0].Name }) {
		t.Errorf("the old ReplicaSet should have stayed, scaled to zero: %s", sets)
	}
}

func TestWaitsWhileAnotherAppUsesIt(t *testing.T) {
	w := newWorld(t)
	login, settings := w.Secret("login"), w.ConfigMap("settings")
	shop := w.AddApp("shop", login, settings)
	w.AddApp("blog", w.Deployment("blog").Using(login).Set("spec.replicas", "0"))
	w.Settle()

	w.RemoveApp("shop")
	item := blocked(w).ExpectOnly("wait/in-use", login).Says("blog")
	w.ExpectDeleted(shop, settings)

	w.Approve(item)
	w.Once(done)
	w.ExpectDeleted(shop, settings, login)
}
