package e2e

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"unwind/test/harness"
)

// threeSteps declares an app whose removal takes three DELETEs, one after another.
func threeSteps(w *world, name string) []object {
	first, second := w.ConfigMap(name+"-first").Wave(1), w.ConfigMap(name+"-second")
	return []object{w.AddApp(name, first, second), first, second}
}

// expectRecorded checks that exactly these objects went, that the history has
// each once, and that each has a copy to come back from.
func expectRecorded(w *world, objects []object) {
	w.ExpectDeleted(objects...)
	history := w.Report("history")
	history.ExpectOnly("deleted", objects...)
	restored := map[string]bool{}
	for _, item := range history.Items {
		if id := string(item.ID); !restored[id] {
			restored[id] = true
			w.Run("restore", id)
		}
	}
	for _, o := range objects {
		w.Get(o)
	}
}

var failurePoints = []string{"before-commit", "after-commit", "before-intent", "after-intent", "before-delete", "after-delete"}

func TestKilledAtEveryFailurePoint(t *testing.T) {
	for _, point := range failurePoints {
		t.Run(point, func(t *testing.T) {
			const mostHits = 16
			w := newWorld(t)
			w.Config.Safety.MaxApps = mostHits
			var apps [][]object
			for i := range mostHits {
				apps = append(apps, threeSteps(w, fmt.Sprintf("app-%d", i)))
			}
			w.Settle()

			// Each round dies one hit later, until a removal has no more hits.
			hits := 0
			for ; hits < mostHits; hits++ {
				w.RemoveApp(apps[hits][0].GetName())
				w.Env = []string{fmt.Sprintf("UNWIND_FAILPOINT=%s:kill:%d", point, hits+1)}
				result := w.Try("run", "--once")
				w.Env = nil
				if result.Code != harness.Killed {
					result.Exits(done)
					break
				}
				w.Once(done)
				w.ExpectGone(apps[hits]...)
			}
			if hits < 3 || hits == mostHits {
				t.Fatalf("three steps hit %s %d times", point, hits)
			}
			expectRecorded(w, slices.Concat(apps[:hits+1]...))
		})
	}
}

func TestErrorAtEveryFailurePoint(t *testing.T) {
	w := newWorld(t)
	w.Config.Safety.MaxApps = len(failurePoints)
	var apps [][]object
	for _, point := range failurePoints {
		apps = append(apps, threeSteps(w, point))
	}
	w.Settle()

	for i, point := range failurePoints {
		w.RemoveApp(point)
		w.Env = []string{"UNWIND_FAILPOINT=" + point + ":error"}
		w.Config.Safety.StuckAfter = "1s"
		if result := w.Try("run", "--once"); point != "after-delete" {
			w.ExpectUntouched(apps[i]...)
			if result.Code == done {
				t.Errorf("failing at %s went unreported:\n%s", point, result.Output())
			}
		}
		w.Env, w.Config.Safety.StuckAfter = nil, ""
		w.Once(done)
	}
	expectRecorded(w, slices.Concat(apps...))
}

func TestKilledAtRandomMoments(t *testing.T) {
	w := newWorld(t)
	objects := harness.Numbered(w.ConfigMap, "item", 60)
	for i := range objects {
		objects[i] = objects[i].Wave(i % 20)
	}
	shop := w.AddApp("shop", objects...)
	w.Settle()

	w.RemoveApp("shop")
	left := func() int {
		return len(slices.DeleteFunc(w.List(objects[0]), func(o object) bool { return !strings.HasPrefix(o.GetName(), "item") }))
	}
	for before := left(); before > 0; before = left() {
		run := w.Spawn(w.Command("run", "--once"))
		w.Eventually("something is deleted", func() bool { return run.Ended() || left() < before })
		time.Sleep(mathrand.N(20 * time.Millisecond))
		run.Kill()
		if left() == before {
			t.Fatalf("the run ended with %d left:\n%s", before, run.Output())
		}
	}
	w.Once(done)
	w.Run("state", "check")
	expectRecorded(w, with(objects, shop))
}

func TestRevertWhileDownBeatsTheJournal(t *testing.T) {
	w := newWorld(t)
	objects := threeSteps(w, "shop")
	w.Settle()

	w.RemoveApp("shop")
	w.Env = []string{"UNWIND_FAILPOINT=after-intent:kill"}
	w.Once(harness.Killed)
	w.Env = nil

	// With no word from Git, the intent is not acted on either.
	w.Repo.Git("branch", "--move", "away")
	w.Once(failed)
	w.Repo.Git("branch", "--move", "main")
	w.Repo.Revert()
	w.Once(done)
	w.ExpectNoDeletes()
	w.Report("history").ExpectAbsent(objects...)
}

func TestFullDisk(t *testing.T) {
	w := newWorld(t)
	disk := w.Config.StateDir
	check(t, os.Mkdir(disk, 0o700))
	mounted := exec.Command("mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "tmpfs", disk).Run() == nil
	if mounted {
		t.Cleanup(func() { check(t, exec.Command("umount", disk).Run()) })
	}
	// Too big for the store's free pages, however it is compressed.
	var noise strings.Builder
	for noise.Len() < 500_000 {
		noise.WriteString(rand.Text())
	}
	big := w.ConfigMap("big").Set("data.noise", "%s", noise.String())
	shop := w.AddApp("shop", big)
	w.Settle()

	w.RemoveApp("shop")
	run, filler, cause := w.Command("run", "--once"), filepath.Join(disk, "filler"), "no space left"
	if mounted {
		if os.WriteFile(filler, make([]byte, 16<<20), 0o600) == nil {
			t.Fatal("the disk did not fill")
		}
	} else {
		run.Path, run.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 16 && exec "$@"`, "sh"}, run.Args...)
		cause = "file too large"
	}
	w.Spawn(run).Wait().Exits(failed).Says(cause)
	w.ExpectUntouched(big)

	check(t, os.RemoveAll(filler))
	w.Once(done)
	expectRecorded(w, []object{shop, big})
}
