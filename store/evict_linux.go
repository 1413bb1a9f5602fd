package store

import (
	"syscall"

	bolt "go.etcd.io/bbolt"
)

// evict drops the mapped file from this process's resident memory. Its pages
// stay in the kernel's cache, and the open transaction keeps the mapping in place.
func evict(tx *bolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
}
