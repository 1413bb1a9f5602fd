package status

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func credentials(fd int) (peer, error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return peer{}, err
	}
	p := peer{uid: int(cred.Uid), groups: []int{int(cred.Gid)}}
	for _, gid := range supplementaryGroups(fd) {
		p.groups = append(p.groups, int(gid))
	}
	return p, nil
}

// supplementaryGroups reads SO_PEERGROUPS, which x/sys has no call for. A kernel
// that lacks it (before 4.13) gives no groups, and so fewer rights.
func supplementaryGroups(fd int) []uint32 {
	const gidSize = 4
	for size := uint32(64 * gidSize); ; {
		groups := make([]uint32, size/gidSize)
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_PEERGROUPS,
			uintptr(unsafe.Pointer(&groups[0])), uintptr(unsafe.Pointer(&size)), 0)
		if errno == 0 {
			return groups[:size/gidSize]
		}
		// With ERANGE the kernel has put the size that it needs in size.
		if errno != unix.ERANGE || int(size/gidSize) <= len(groups) {
			return nil
		}
	}
}
