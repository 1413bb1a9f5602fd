package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// headroom is the least that the heap may grow between collections.
	headroom      = 32 << 20
	mostGCPercent = 800
)

// tuneGC paces the collector anew after each collection, unless GOGC is set. The
// heap may grow by a fifth, or by headroom if that is more: a small heap is
// then seldom collected, and a big one never doubles.
func tuneGC() {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(heap)
	live, held := max(heap[0].Value.Uint64(), 1), heap[1].Value.Uint64()+heap[2].Value.Uint64()
	growth := max(live/5, headroom)
	debug.SetGCPercent(int(min(100*growth/live, mostGCPercent)))
	// The runtime takes minutes to give back what a first pass or a scan has used.
	if held > live+2*growth {
		debug.FreeOSMemory()
	}
	// This is garbage at once, and too big to share its allocation.
	runtime.AddCleanup(new([64]byte), func(struct{}) { tuneGC() }, struct{}{})
}
