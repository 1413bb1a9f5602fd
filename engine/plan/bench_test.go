package plan_test

import (
	"fmt"
	"testing"

	"unwind/engine/model"
	"unwind/engine/plan"
	"unwind/test/sim"
)

// BenchmarkMake plans the removal of apps of 100 objects. Ten times the apps should cost about ten times as much.
func BenchmarkMake(b *testing.B) {
	for _, apps := range []int{10, 100} {
		b.Run(fmt.Sprint(apps*100, " objects"), func(b *testing.B) {
			before := dirs{"root": {anchor}}
			for i := range apps {
				app := fmt.Sprint("app", i)
				before["root"] = append(before["root"], sim.App(app).To(app))
				for j := range 20 {
					name := fmt.Sprint(app, "-", j)
					before[app] = append(before[app], sim.Deployment(name, name), sim.ConfigMap(name),
						sim.Of(model.KindService, name), sim.Of(model.KindSecret, name), sim.Of(model.KindRoleBinding, name).With(
							`"roleRef":{"kind":"Role","name":"r"},"subjects":[{"kind":"ServiceAccount","name":"`+name+`"}]`))
				}
			}
			w := scenario{before: before, commit: dropApp, setup: func(w *sim.World) {
				w.Unwind.Rules.Safety.MaxApps, w.Unwind.Rules.Safety.MaxObjects = apps, apps*101
			}}.play(false)
			in := w.Unwind.Input()
			for b.Loop() {
				if p := plan.Make(in); len(p.Steps) != apps {
					b.Fatalf("%d steps", len(p.Steps))
				}
			}
		})
	}
}
