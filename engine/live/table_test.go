package live

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"unwind/engine/argo"
	"unwind/engine/facts"
	"unwind/engine/model"
)

func TestATableRemembersThatPreDeleteHooksRan(t *testing.T) {
	ref := model.Ref{GroupKind: model.KindApplication, Namespace: "argocd", Name: "shop"}
	state := func(terminating bool, f model.Finalizers) *model.Object {
		o := &model.Object{Ref: ref, Detail: &model.Detail{App: &model.LiveApp{Finalizers: f}}}
		if terminating {
			o.Deleted = time.Unix(1, 0)
		}
		return o
	}
	pending, finished := model.Finalizers{PreDelete: true, PreDeleteCleanup: true}, model.Finalizers{PreDeleteCleanup: true}
	for name, c := range map[string]struct {
		events []*model.Object
		ran    bool
	}{
		"they finish, and are cleaned up":      {[]*model.Object{state(true, pending), state(true, finished), state(true, model.Finalizers{})}, true},
		"both finalizers come off at once":     {[]*model.Object{state(true, pending), state(true, model.Finalizers{})}, false},
		"the Application is not being deleted": {[]*model.Object{state(false, finished)}, false},
		"another takes its name":               {[]*model.Object{state(true, finished), state(false, pending)}, false},
	} {
		applications := &table{Table: model.Table{RanPreDeleteHooks: map[model.Ref]bool{}}}
		for _, o := range c.events {
			applications.apply(o, false)
		}
		applications.apply(c.events[len(c.events)-1], true)
		if got := applications.RanPreDeleteHooks[ref]; got != c.ran {
			t.Errorf("%s: the table says that the hooks ran: %t", name, got)
		}
	}
}

// BenchmarkTableMemory reports what a table keeps for each tracked object.
func BenchmarkTableMemory(b *testing.B) {
	const count = 100_000
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		before, t := heap(), &table{}
		for i := range count {
			app := fmt.Sprint("app-", i/100)
			ref := model.Ref{Cluster: "cluster", GroupKind: model.KindConfigMap, Namespace: app, Name: fmt.Sprint("settings-", i)}
			t.apply(facts.Parser{}.Object(model.Meta{
				Ref: ref, UID: model.UID(fmt.Sprintf("%036d", i)), Version: fmt.Sprint(1_000_000 + i), Manager: "argocd-controller",
				Annotations: map[string]string{argo.TrackingAnnotation: argo.TrackingID(app, ref, app)},
			}, nil, time.Now()), false)
		}
		b.ReportMetric((heap()-before)/count, "B/object")
		runtime.KeepAlive(t)
	}
}
