package store

import (
	"fmt"
	"runtime"
	"testing"

	"unwind/engine/model"
)

// BenchmarkCommit is the write that precedes 1,000 DELETEs.
func BenchmarkCommit(b *testing.B) {
	s := openIn(b, b.TempDir())
	succeed(b, s.Commit(wanted(1000)))
	for round := 0; b.Loop(); round++ {
		b.StopTimer()
		c := deleting(model.RemovalID(fmt.Sprint(round)), noon, 0, 1000)
		b.StartTimer()
		succeed(b, s.Commit(c))
	}
}

func BenchmarkOpenAndLoad(b *testing.B) {
	for _, objects := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			dir := b.TempDir()
			s := openIn(b, dir)
			succeed(b, s.Commit(wanted(objects)))
			succeed(b, s.Close())
			before := heapBytes()
			var inv *model.Inventory
			for b.Loop() {
				s = must(Open(dir))
				inv = must(s.Load())
				succeed(b, s.Close())
			}
			b.ReportMetric((heapBytes()-before)/float64(len(inv.Entries)), "heap-B/object")
			b.ReportMetric(float64(len(fileBytes(dir)))/float64(len(inv.Entries)), "file-B/object")
		})
	}
}

func heapBytes() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
