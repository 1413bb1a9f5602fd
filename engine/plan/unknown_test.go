package plan_test

import (
	"slices"
	"testing"

	"unwind/engine/model"
	"unwind/engine/plan"
	"unwind/test/sim"
)

// Each case takes away one answer, and nothing else, from a plan that has them all.
func TestUnknownIsNotAbsent(t *testing.T) {
	without := func(depth model.Depth, kind model.GroupKind, failure string) func(*plan.Input) {
		return func(in *plan.Input) {
			need := model.Need{Cluster: sim.ClusterID, Depth: depth, Kind: kind}
			in.Live[sim.ClusterID].Tables[need] = &model.Table{Knowledge: model.Knowledge{Failure: failure}}
		}
	}
	// A preview skips argocd-behind, which would hide the other guards that read Applications.
	noApplications := func(depth model.Depth) func(*plan.Input) {
		return func(in *plan.Input) { in.Preview = true; without(depth, model.KindApplication, "503")(in) }
	}
	for name, c := range map[string]struct {
		scenario
		lose   func(*plan.Input)
		object sim.Manifest
		want   string
	}{
		"Argo CD's Secrets": {
			scenario{before: dirs{"root": {anchor, argoSecret}}, commit: dropApp},
			func(in *plan.Input) { in.Live[sim.ClusterID].Settings = model.Knowledge{Failure: "403"} }, argoSecret, "hold needed",
		},
		"a project's Applications": {scenario{before: dirs{"root": {anchor, project}}, commit: dropApp}, noApplications(model.Full), project, "hold needed"},
		"an Application's finalizers": {
			scenario{before: onlyIn(shop.Finalized(sim.Cascade), cfg), commit: dropApp}, noApplications(model.Full), shop, "wait unreachable",
		},
		"whether its Application stays": {scenario{before: onlyIn(shop, cfg), commit: dropApp}, noApplications(model.Metadata), cfg, "wait unreachable"},
		"its controller": {
			scenario{before: inShop(cfg), setup: all(create(stranger), owns(stranger, cfg)), commit: dropAll},
			without(model.Metadata, model.KindSecret, ""), cfg, "wait reading",
		},
		"a user that only one of two watches still shows": {
			scenario{before: inShop(cfg), setup: create(sim.Manifest{GroupKind: model.KindPod, Name: "old", Uses: []string{"cfg"}}), commit: dropAll},
			func(in *plan.Input) {
				need := model.Need{Cluster: sim.ClusterID, Kind: model.KindPod}
				in.Live[sim.ClusterID].Tables[need] = &model.Table{Knowledge: model.Knowledge{Known: true}}
			}, cfg, "wait reading",
		},
		"a CRD's instances": {scenario{before: inShop(crd), commit: dropAll}, without(model.Metadata, sim.KindWidget, ""), crd, "wait reading"},
		"whom a role serves": {
			scenario{before: inShop(widgetRBAC...), commit: dirs{"shop": {stays, widgetRBAC[1]}}},
			without(model.Full, model.KindClusterRoleBinding, ""), widgetRBAC[0], "wait reading",
		},
		"its replacement": {
			scenario{before: inShop(cfg), setup: create(stranger.In("db")), commit: inShop(stranger), lagging: true,
				then: refreshApp(shop)},
			without(model.Metadata, model.KindSecret, ""), cfg, "wait reading",
		},
	} {
		in := c.play(false).Unwind.Input()
		c.lose(&in)
		p, object := plan.Make(in), nameOf(c.object.Ref())
		if got := verdictsOf(p)[object]; got != c.want || slices.ContainsFunc(p.Steps, func(s model.Step) bool { return nameOf(s.Ref) == object }) {
			t.Errorf("%s: got %q, want %q; steps %v\n%s", name, got, c.want, p.Steps, details(p))
		}
	}
}

// Without its ServiceAccount an operator could not clear its finalizers. The workload's
// own removal is under way, so nothing else holds the account while RBAC is read.
func TestWhatAWorkloadRunsOnWaitsUntilItIsKnownNotToBeAnOperator(t *testing.T) {
	account := sim.Of(model.KindServiceAccount, "operator").Wave(1)
	w := scenario{before: inShop(operator, account, cfg.Wave(2)), setup: create(crd), commit: dropAll}.play(false)
	w.Unwind.Step()
	in := w.Unwind.Input()
	if p := plan.Make(in); len(p.Steps) != 1 || p.Steps[0].Ref != account.Ref() {
		t.Fatalf("with every read in, waves should put the account next:\n%s", details(p))
	}
	in.Live[sim.ClusterID].Tables[model.Need{Cluster: sim.ClusterID, Depth: model.Full, Kind: model.KindClusterRole}] = &model.Table{}
	in.Live[sim.ClusterID].API.Kinds[model.KindClusterRole] = model.APIKind{Resource: "clusterroles"}
	if p := plan.Make(in); len(p.Steps) > 0 {
		t.Errorf("there are steps while RBAC is unread:\n%s", details(p))
	}
}
