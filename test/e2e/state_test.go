package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func storeFile(t *testing.T, w *world) string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(w.Config.StateDir, "*.db"))
	if len(files) != 1 {
		t.Fatalf("want one store, found %q", files)
	}
	return files[0]
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func writeFile(t *testing.T, path string, data []byte) {
	t.Helper()
	check(t, os.WriteFile(path, data, 0o600))
}

func TestLostStoreDeletesNothingAndIsRebuilt(t *testing.T) {
	w := newWorld(t)
	settings, posts := w.ConfigMap("settings"), w.ConfigMap("posts")
	shop, blog := w.AddApp("shop", settings), w.AddApp("blog", posts)
	w.Settle()

	w.RemoveApp("shop")
	check(t, os.RemoveAll(w.Config.StateDir))
	w.Once(done)
	w.ExpectNoDeletes()
	w.Refresh(w.Root())
	w.Report("orphans").Expect("hold/orphan", shop)

	w.RemoveApp("blog")
	w.Refresh(w.Root())
	w.Once(done)
	w.ExpectDeleted(blog, posts)
}

func TestBackupStandsInForTheStore(t *testing.T) {
	w := newWorld(t)
	settings := w.ConfigMap("settings")
	shop := w.AddApp("shop", settings)
	w.Sync()
	daemon := w.Start()
	daemon.AwaitIdle()
	backup := filepath.Join(w.Dir, "backup.db")
	w.Run("state", "backup", backup)
	w.Run("state", "check")
	daemon.Stop()

	path := storeFile(t, w)
	for _, private := range []string{path, backup, w.Config.StateDir} {
		info, err := os.Stat(private)
		check(t, err)
		if info.Mode().Perm()&^fs.FileMode(0o700) != 0 {
			t.Errorf("%s has the mode %s", private, info.Mode())
		}
	}
	check(t, os.Rename(backup, path))
	w.RemoveApp("shop")
	w.Once(done)
	w.ExpectDeleted(shop, settings)
}
