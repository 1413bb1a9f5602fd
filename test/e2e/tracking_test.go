package e2e

import (
	"testing"

	"unwind/test/harness"
)

// An object that an app declares is the app's only if it carries the app's mark.
func TestTrackingMethods(t *testing.T) {
	for name, tracking := range map[string]harness.Tracking{
		"annotation by default": {},
		"annotation+label":      {Method: "annotation+label"},
		"label":                 {Method: "label"},
		"label with own key":    {Method: "label", LabelKey: "example.com/app"},
		"installation id":       {Method: "annotation", InstallationID: "ours"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			shop := w.App(w.Unique("shop"))
			marked, unmarked, mismarked := w.ConfigMap("marked"), w.ConfigMap("unmarked"), w.ConfigMap("mismarked")
			w.SetTracking(harness.Tracking{Method: "annotation+label", LabelKey: "example.com/other", InstallationID: "theirs"})
			w.Apply(unmarked, w.Mark(shop, mismarked))
			w.SetTracking(tracking)
			w.Declare(shop, marked, unmarked, mismarked)
			w.Renders(shop, marked)
			w.Settle()

			w.RemoveApp(shop.GetName())
			w.Once(done)
			w.ExpectDeleted(shop, marked)
		})
	}
}

func TestApplicationInAnotherNamespace(t *testing.T) {
	w := newWorld(t)
	settings, posts := w.ConfigMap("settings"), w.ConfigMap("posts")
	teamShop := w.App("shop").In(w.NS).Set("spec.source.path", "team-shop")
	w.Repo.Put("apps/team-shop.yaml", teamShop)
	w.Fill(teamShop, settings)
	namesake := w.AddApp("shop", posts)
	w.Settle()

	w.RemoveApp("team-shop")
	w.Once(done)
	w.ExpectDeleted(teamShop, settings)
	w.ExpectUntouched(namesake, posts)
}

func TestRootObjectsNeedNoArgoCD(t *testing.T) {
	w := harness.New(t)
	kept, dropped := w.ConfigMap("kept"), w.ConfigMap("dropped")
	w.Repo.Put("apps/kept.yaml", kept)
	w.Repo.Put("apps/deep/down/dropped.yaml", dropped)
	w.Config.ArgoCD.Namespace = "absent"
	w.Apply(kept, dropped)
	w.Once(done)

	w.Repo.Remove("apps/deep")
	w.Once(done)
	w.ExpectDeleted(dropped)
}
