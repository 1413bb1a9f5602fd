package install

import (
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"unwind/test/harness"
)

func unit(t *testing.T, name string) string { return read(t, checkout(t, "deploy/systemd/"+name)) }

func setting(t *testing.T, unit, key string) string {
	t.Helper()
	found := regexp.MustCompile("(?m)^" + key + "=(.*)$").FindStringSubmatch(unit)
	if found == nil {
		t.Fatalf("the unit has no %s", key)
	}
	return found[1]
}

func TestUnitsAreValidAndHardened(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip("this machine has no systemd")
	}
	dir := t.TempDir()
	verify := []string{"verify", "--man=no"}
	for _, name := range []string{"unwind.service", "unwind-once.service", "unwind-once.timer"} {
		path := filepath.Join(dir, name)
		write(t, path, strings.ReplaceAll(unit(t, name), "/usr/bin/unwind", harness.Binary(t)))
		verify = append(verify, path)
		if filepath.Ext(name) != ".service" {
			continue
		}
		if out, err := exec.Command("systemd-analyze", "security", "--offline=true", "--threshold=25", path).CombinedOutput(); err != nil {
			t.Errorf("%s is rated worse than 2.5: %v\n%s", name, err, out)
		}
	}
	// An unknown key is only a warning, with status 0.
	if out, err := exec.Command("systemd-analyze", verify...).CombinedOutput(); err != nil || strings.Contains(string(out), "unwind") {
		t.Errorf("systemd-analyze verify: %v\n%s", err, out)
	}
}

// service prepares a unit's command as systemd would, with the packaged config.
func service(t *testing.T, w *harness.World, unit string) *exec.Cmd {
	t.Helper()
	w.Commit()
	credential, _, _ := strings.Cut(setting(t, unit, "LoadCredential"), ":")
	write(t, filepath.Join(w.Dir, "credentials", credential), read(t, w.Config.Clusters[0].Kubeconfig))
	config := w.File("packaged.yaml", strings.NewReplacer(
		"/var/lib/"+setting(t, unit, "StateDirectory"), w.Config.StateDir,
		"/run/"+setting(t, unit, "RuntimeDirectory"), w.Dir,
		"\n#  ", "\n  ", "https://git.example.com/platform.git", w.Repo.URL,
	).Replace(read(t, checkout(t, "deploy/systemd/config.yaml"))))
	args := strings.Fields(strings.Replace(setting(t, unit, "ExecStart"), "/etc/unwind/config.yaml", config, 1))
	cmd := exec.Command(harness.Binary(t), args[1:]...)
	cmd.Env = []string{"CREDENTIALS_DIRECTORY=" + filepath.Join(w.Dir, "credentials"), "UNWIND_ARGOCD_NAMESPACE=" + w.ArgoNS}
	return cmd
}

func TestDaemonReportsReadinessAndFeedsTheWatchdog(t *testing.T) {
	w := harness.New(t)
	w.AddApp("shop", w.ConfigMap("settings"))
	w.Sync()
	account(t, w, "observe")
	path := filepath.Join(w.Dir, "notify.sock")
	socket, err := net.ListenPacket("unixgram", path)
	must(t, err)
	defer socket.Close()

	cmd := service(t, w, unit(t, "unwind.service"))
	cmd.Env = append(cmd.Env, "NOTIFY_SOCKET="+path, "WATCHDOG_USEC=1000000")
	daemon := w.Spawn(cmd)
	await := func(state string) {
		t.Helper()
		must(t, socket.SetReadDeadline(time.Now().Add(harness.Patience)))
		for message := make([]byte, 4096); ; {
			n, _, err := socket.ReadFrom(message)
			if err != nil {
				t.Fatalf("no %s: %v\n%s", state, err, daemon.Output())
			}
			if strings.Contains(string(message[:n]), state) {
				return
			}
		}
	}
	await("READY=1")
	// Ready means that the socket answers now.
	w.Run("health")
	for range 3 {
		await("WATCHDOG=1")
	}
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	await("STOPPING=1")
	daemon.Wait().Exits(harness.Done)
}

func TestTimerCountsPendingWorkAsSuccess(t *testing.T) {
	w := harness.New(t)
	w.AddApp("shop", w.ConfigMap("settings"))
	w.AddApp("blog", w.ConfigMap("posts"))
	w.Sync()
	account(t, w, "observe")
	once := unit(t, "unwind-once.service")
	w.Spawn(service(t, w, once)).Wait().Exits(harness.Done)

	w.RemoveApp("shop")
	w.Spawn(service(t, w, once)).Wait().Exits(harness.Pending)
	if success := setting(t, once, "SuccessExitStatus"); success != "2" {
		t.Errorf("SuccessExitStatus is %s", success)
	}
}
