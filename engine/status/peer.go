package status

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
)

// peer is the process at the other end of a connection, as the kernel saw it connect.
type peer struct {
	uid    int
	groups []int
}

// access says who may act, besides root.
type access struct {
	owner, group int
}

func (a access) permits(p peer) bool {
	return p.uid == 0 || p.uid == a.owner || (a.group != noGroup && slices.Contains(p.groups, a.group))
}

// CurrentUser names this process's user as the socket would, for the journal.
func CurrentUser() string { return peer{uid: os.Geteuid()}.String() }

func (p peer) String() string {
	if u, err := user.LookupId(strconv.Itoa(p.uid)); err == nil {
		return fmt.Sprintf("%s (uid %d)", u.Username, p.uid)
	}
	return fmt.Sprintf("uid %d", p.uid)
}

func peerOf(conn net.Conn) (p peer, err error) {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return peer{}, errors.New("not a Unix socket")
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return peer{}, err
	}
	controlErr := raw.Control(func(fd uintptr) { p, err = credentials(int(fd)) })
	return p, errors.Join(controlErr, err)
}
