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
