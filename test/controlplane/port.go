package controlplane

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// Ports come from below the range that the kernel hands out, and a file lock
// keeps other test processes off them, so a restarted server finds its port free.
const firstPort, portCount = 21000, 4000

type port struct {
	number int
	lock   *os.File
}

func reservePort() (*port, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("unwind-ports-%d", os.Getuid()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for _, offset := range rand.Perm(portCount) {
		number := firstPort + offset
		lock, err := os.Create(filepath.Join(dir, fmt.Sprint(number)))
		if err != nil {
			return nil, err
		}
		if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil && bindable(number) {
			return &port{number, lock}, nil
		}
		_ = lock.Close()
	}
	return nil, errors.New("no free port on loopback")
}

func bindable(number int) bool {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", number))
	return err == nil && listener.Close() == nil
}

func (p *port) url(scheme string) string { return fmt.Sprintf("%s://127.0.0.1:%d", scheme, p.number) }

func (p *port) release() {
	if p != nil {
		_ = p.lock.Close()
	}
}
