package controlplane

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// watchdog is a shell that runs a script once its input closes, which the
// kernel does when this process ends, even by SIGKILL or a test's timeout.
type watchdog struct {
	shell *exec.Cmd
	input io.Closer
}

func startWatchdog(script, arg string) (*watchdog, error) {
	shell := exec.Command("/bin/sh", "-c", "read -r _; "+script, "watchdog", arg)
	// In its own group it outlives a Ctrl-C.
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	return &watchdog{shell, input}, nil
}

// fire runs the script now and waits for it.
func (w *watchdog) fire() {
	if w != nil {
		_ = w.input.Close()
		_ = w.shell.Wait()
	}
}

func (w *watchdog) dismiss() {
	_ = w.shell.Process.Kill()
	_ = w.shell.Wait()
}

// Tether makes a started child die with this process. Call release as soon as
// the child has ended.
func Tether(child *os.Process) (release func(), err error) {
	dog, err := startWatchdog(`kill -9 "$1"`, strconv.Itoa(child.Pid))
	if err != nil {
		_ = child.Kill()
		return nil, err
	}
	return dog.dismiss, nil
}

type process struct {
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
}

func startProcess(program, log string, args []string) (*process, error) {
	output, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	p := &process{cmd: exec.Command(program, args...), log: log, ended: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = output, output
	// No proxy or ETCD_* setting is inherited. GOGC trades memory for CPU.
	p.cmd.Env = []string{"GOGC=400"}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	release, err := Tether(p.cmd.Process)
	if err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait()
		release()
		close(p.ended)
	}()
	return p, nil
}

func (p *process) kill() {
	if p != nil {
		_ = p.cmd.Process.Kill()
		<-p.ended
	}
}

// failure is nil while the process runs.
func (p *process) failure() error {
	select {
	case <-p.ended:
		return fmt.Errorf("%s ended (%s):\n%s", filepath.Base(p.cmd.Path), p.cmd.ProcessState, p.logTail())
	default:
		return nil
	}
}

func (p *process) logTail() string {
	log, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-3000):])
}
