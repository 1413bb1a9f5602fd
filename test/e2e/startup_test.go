package e2e

import (
	"bytes"
	"net/http"
	"os"
	"strings"
	"testing"

	"unwind/test/harness"
)

func expectOneLine(t *testing.T, result harness.Result, phrases ...string) {
	t.Helper()
	if output := result.Exits(failed).Says(phrases...).Output(); strings.Count(strings.TrimSpace(output), "\n") > 0 {
		t.Errorf("want one line, got:\n%s", output)
	}
}

func TestBadConfig(t *testing.T) {
	w := newWorld(t)
	w.Config.Safety = harness.Safety{}
	for text, names := range map[string]string{
		"sauces: []\n":                   "sauces",
		"safety: {grace: 300}\n":         "grace",
		"safety: {maxObjcts: 1}\n":       "maxObjcts",
		"leftovers: [everything]\n":      "everything",
		"safety: {grace: 5m, window: \n": "config.yaml",
	} {
		w.Config.Extra = text
		expectOneLine(t, w.Try("run", "--once"), names)
	}
	if requests := w.Requests(); len(requests) > 0 {
		t.Errorf("unwind went to the cluster on a bad config: %q", requests)
	}
}

func TestSecondDaemonIsRefused(t *testing.T) {
	w := newWorld(t)
	w.Sync()
	daemon := w.Start()
	first := w.Config

	w.Config.Socket += "2"
	expectOneLine(t, w.Try("run"), first.StateDir)

	w.Config = first
	w.Config.StateDir += "2"
	expectOneLine(t, w.Try("run"), first.Socket)
	daemon.AwaitIdle()
}

func TestSocket(t *testing.T) {
	w := newWorld(t)
	w.Sync()
	w.Start().Kill()
	daemon := w.Start() // over the stale socket
	daemon.AwaitIdle()

	if info, err := os.Stat(w.Config.Socket); err != nil || info.Mode().Perm() != 0o660 {
		t.Errorf("the socket is %v, %v; want mode 0660", info, err)
	}
	for _, path := range []string{"/v1/status", "/metrics", "/healthz"} {
		if code, body := daemon.Get(path); code != http.StatusOK {
			t.Errorf("GET %s: %d %s", path, code, body)
		}
	}
	daemon.Stop()
}

func TestDamagedStore(t *testing.T) {
	w := newWorld(t)
	settings := w.ConfigMap("settings")
	shop := w.AddApp("shop", settings)
	w.Settle()
	path := storeFile(t, w)
	good := readFile(t, path)
	metaPages := 2 * os.Getpagesize()

	w.RemoveApp("shop")
	for _, damaged := range [][]byte{
		nil,
		[]byte("not a database"),
		good[:metaPages],
		append(bytes.Clone(good[:metaPages]), bytes.Repeat([]byte{0xa5}, len(good)-metaPages)...),
	} {
		writeFile(t, path, damaged)
		expectOneLine(t, w.Try("run", "--once"), path)
		w.Try("state", "check").Exits(failed)
		if !bytes.Equal(readFile(t, path), damaged) {
			t.Error("the damaged store was overwritten")
		}
	}
	w.ExpectNoDeletes()

	writeFile(t, path, good)
	w.Once(done)
	w.ExpectDeleted(shop, settings)
}
