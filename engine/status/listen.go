package status

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// maxPath is the longest path that a socket can have on this system.
const maxPath = len(syscall.RawSockaddrUnix{}.Path) - 1

// noGroup leaves the socket with the daemon's own group, which may read but not act.
const noGroup = -1

// Socket is a listening socket that nothing serves yet.
type Socket struct {
	listener net.Listener
	path     string
	file     fs.FileInfo
	access   access
}

// Listen makes the socket at path, with mode 0660 and, unless group is empty,
// that group. It replaces a socket that nothing listens on, and nothing else.
func Listen(path, group string) (*Socket, error) {
	s, err := listen(path, group)
	if err != nil {
		return nil, fmt.Errorf("socket %s: %w", path, err)
	}
	return s, nil
}

func listen(path, group string) (*Socket, error) {
	if len(path) > maxPath {
		return nil, fmt.Errorf("the path has %d bytes and a socket's may have %d; set `socket` to a shorter one", len(path), maxPath)
	}
	gid, err := groupID(group)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, fmt.Errorf("%w; set `socket` to a path that this user may write", err)
	}
	if err := removeStale(path); err != nil {
		return nil, err
	}
	s := &Socket{path: path, access: access{owner: os.Geteuid(), group: gid}}
	if err := s.bind(); err != nil {
		s.unlink()
		return nil, err
	}
	return s, nil
}

// bind sets the mode and group between bind(2) and listen(2), while every
// connection is still refused. net.Listen offers no such moment, and the umask
// belongs to the whole process.
func (s *Socket) bind() error {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), s.path)
	defer file.Close()
	if err := syscall.Bind(fd, &syscall.SockaddrUnix{Name: s.path}); err != nil {
		return fmt.Errorf("%w; set `socket` to a path that this user may write", err)
	}
	if s.file, err = os.Lstat(s.path); err != nil {
		return err
	}
	if err := os.Chmod(s.path, 0o660); err != nil {
		return err
	}
	if s.access.group != noGroup {
		if err := os.Lchown(s.path, -1, s.access.group); err != nil {
			return fmt.Errorf("%w; add this user to socketGroup", err)
		}
	}
	if err := syscall.Listen(fd, syscall.SOMAXCONN); err != nil {
		return err
	}
	s.listener, err = net.FileListener(file)
	return err
}

// unlink leaves alone a socket that another process has since made at the path.
func (s *Socket) unlink() {
	if now, err := os.Lstat(s.path); err == nil && s.file != nil && os.SameFile(now, s.file) {
		_ = os.Remove(s.path) // what stays behind is stale, and the next start replaces it
	}
}

func removeStale(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().Type() != fs.ModeSocket {
		return errors.New("something that is not a socket is there; move it, or set `socket` to another path")
	}
	conn, err := net.DialTimeout("unix", path, 5*time.Second)
	if err == nil {
		conn.Close()
		return errors.New("another process is listening there; stop it, or set `socket` to another path")
	}
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("cannot tell whether it is in use: %w", err)
	}
	return os.Remove(path)
}

func groupID(group string) (int, error) {
	if group == "" {
		return noGroup, nil
	}
	if gid, err := strconv.Atoi(group); err == nil && gid >= 0 {
		return gid, nil
	}
	found, err := user.LookupGroup(group)
	if err != nil {
		return 0, fmt.Errorf("socketGroup: %w; create the group, or give its number", err)
	}
	return strconv.Atoi(found.Gid)
}
