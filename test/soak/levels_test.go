//go:build soak

package soak

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	// warmUp is how long the store may grow: it remembers a deleted object for ten minutes.
	warmUp = 11 * time.Minute
	// mostGrowth is what a level may gain between the first and last third of the
	// stretch without kills. In half an hour, growth in step with time gains 80%.
	mostGrowth = 1.3
)

type level struct {
	name  string
	value float64
}

type sample struct {
	at     time.Duration
	levels []level
}

func (s sample) String() string {
	text := s.at.Round(time.Second).String()
	for _, l := range s.levels {
		text += fmt.Sprintf(", %.0f %s", l.value, l.name)
	}
	return text
}

func (r *run) measure(at time.Duration) sample {
	_, metrics := r.daemon.Get("/metrics")
	metric := func(name string) float64 {
		_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
		text, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			r.t.Fatalf("/metrics lacks %s:\n%s", name, metrics)
		}
		return value
	}
	store := 0.0
	for _, size := range r.storeSizes {
		store += size / float64(len(r.storeSizes))
	}
	r.storeSizes = nil
	return sample{at, []level{
		{"goroutines", metric("go_goroutines")},
		{"open files", metric("process_open_fds")},
		{"live heap KiB", metric("go_gc_heap_live_bytes") / 1024},
		{"resident KiB", metric("process_resident_memory_bytes") / 1024},
		{"store KiB", store},
	}}
}

// weighStore is called at every commit: between compactions the file can double.
func (r *run) weighStore() {
	store, err := os.ReadFile(filepath.Join(r.world.Config.StateDir, "unwind.db"))
	if err != nil {
		r.t.Fatal(err)
	}
	// The file grows in large steps, so measure up to its last written byte.
	r.storeSizes = append(r.storeSizes, float64(len(bytes.TrimRight(store, "\x00")))/1024)
}

func expectLevel(t *testing.T, samples []sample, killsEnd time.Duration) {
	steady := slices.DeleteFunc(samples, func(s sample) bool { return s.at < max(killsEnd+time.Minute, warmUp) })
	third := len(steady) / 3
	if third < 3 {
		t.Log("the run was too short to judge memory, goroutines and the store")
		return
	}
	for i, l := range steady[0].levels {
		early, late := median(steady[:third], i), median(steady[len(steady)-third:], i)
		t.Logf("%s: %.0f, then %.0f", l.name, early, late)
		if late > mostGrowth*early {
			t.Errorf("%s did not level off", l.name)
		}
	}
}

func median(samples []sample, index int) float64 {
	var values []float64
	for _, s := range samples {
		values = append(values, s.levels[index].value)
	}
	slices.Sort(values)
	return values[len(values)/2]
}
