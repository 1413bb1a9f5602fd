package argo

import (
	"math"
	"testing"

	"unwind/engine/model"
)

func TestTrackingAnnotation(t *testing.T) {
	web := model.Ref{GroupKind: model.KindDeployment, Namespace: "demo", Name: "web"}
	reader := model.Ref{GroupKind: model.KindClusterRole, Name: "system:reader"}
	assertSame(t, "namespaced", TrackingID("shop", web, "other"), "shop:apps/Deployment:demo/web")
	assertSame(t, "cluster-scoped", TrackingID("shop", reader, "demo"), "shop:rbac.authorization.k8s.io/ClusterRole:demo/system:reader")

	own, copied := model.Marks{Annotated: "shop"}, model.Marks{Annotated: "shop", Copied: true}
	for _, c := range []struct {
		id   string
		on   model.Ref
		want model.Marks
	}{
		{"shop:apps/Deployment:demo/web", web, own},
		{"shop:extensions/Deployment:demo/web", web, own},
		{"shop:/Secret:demo/web", web.Sibling(model.KindSecret, "web"), own},
		{"shop:rbac.authorization.k8s.io/ClusterRole:any/system:reader", reader, own},
		{"shop:apps/Deployment:demo/web", web.Sibling(model.KindReplicaSet, "web"), copied},
		{"shop:example.com/Deployment:demo/web", web, copied},
		{"shop:apps/Deployment:other/web", web, copied},
		{"shop:apps/Deployment:demo/other", web, copied},
		{"shop", web, model.Marks{}},
		{"shop:Deployment:demo/web", web, model.Marks{}},
	} {
		meta := &model.Meta{Ref: c.on, Annotations: map[string]string{TrackingAnnotation: c.id}}
		assertSame(t, c.id, Marks(meta, nil), c.want)
	}
}

func TestInstanceLabelAndInstallation(t *testing.T) {
	meta := &model.Meta{
		Ref:         model.Ref{GroupKind: model.KindSecret, Namespace: "a", Name: "b"},
		Labels:      map[string]string{InstanceLabel: "release", "example.com/app": "shop"},
		Annotations: map[string]string{TrackingAnnotation: "shop:/Secret:a/b", InstallationAnnotation: "east"},
	}
	assertSame(t, "default key", Marks(meta, nil), model.Marks{Annotated: "shop", Installation: "east", Labelled: "release"})
	assertSame(t, "custom key", Marks(meta, []string{"unused", "example.com/app"}).Labelled, "shop")
	assertSame(t, "only the default key", Marks(meta, []string{"unused"}).Labelled, "")
}

func TestSyncOptions(t *testing.T) {
	for text, want := range map[string]model.Options{
		"":                                  {},
		"Prune=false":                       {Prune: model.Forbid},
		" Replace=true , Delete=confirm ":   {Delete: model.Confirm},
		"Prune=true,Prune=false":            {Prune: model.Allow},
		"Prune=False,Delete=":               {Prune: model.Allow, Delete: model.Allow},
		"prune=false,Delete = false":        {},
		"PruneLast=true,PrunePropagation=x": {PruneLast: true},
	} {
		assertSame(t, text, Policy(map[string]string{syncOptionsAnnotation: text}).Options, want)
	}
}

func TestWaves(t *testing.T) {
	for texts, want := range map[[2]string]int32{
		{"-5", "9"}: -5, {"", "9"}: 9, {" 5", "9"}: 9, {"late", ""}: 0, {"4294967296", ""}: math.MaxInt32,
	} {
		assertSame(t, texts[0]+"/"+texts[1], Policy(map[string]string{syncWaveAnnotation: texts[0], helmWeightAnnotation: texts[1]}).Wave, want)
	}
}

func TestHooks(t *testing.T) {
	for texts, want := range map[[2]string]model.Hook{
		{"", ""}: model.NoHook, {"", "crd-install"}: model.NoHook,
		{"PreSync", ""}: model.HookSync, {"Skip, Sync", ""}: model.HookSync, {"", "test, post-upgrade"}: model.HookSync,
		{"typo", "pre-install"}: model.HookSync,
		{"PostDelete", ""}:      model.HookDelete, {"", "pre-install,pre-delete"}: model.HookDelete,
		{"Skip", "pre-install"}: model.HookNever, {"typo", ""}: model.HookNever, {"", "test"}: model.HookNever,
	} {
		annotations := map[string]string{}
		for i, key := range []string{hookAnnotation, helmHookAnnotation} {
			if texts[i] != "" {
				annotations[key] = texts[i]
			}
		}
		assertSame(t, texts[0]+"/"+texts[1], Policy(annotations).Hook, want)
	}
}
