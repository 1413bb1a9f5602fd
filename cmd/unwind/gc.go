package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The heap may grow by a quarter between collections, or by headroom if that is
// more: a small heap is then seldom collected, and a big one never doubles.
const (
	leastGCPercent = 25
	mostGCPercent  = 800
	headroom       = 40 << 20
)

// tuneGC paces the collector anew after each collection, unless GOGC is set.
func tuneGC() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := 100 * headroom / max(live[0].Value.Uint64(), 1)
	debug.SetGCPercent(int(min(max(percent, leastGCPercent), mostGCPercent)))
	// This is garbage at once, and too big to share its allocation.
	runtime.AddCleanup(new([64]byte), func(struct{}) { tuneGC() }, struct{}{})
}
