//go:build !linux

package store

import bolt "go.etcd.io/bbolt"

// evict leaves it to the system to reclaim the mapped file's clean pages.
func evict(*bolt.Tx) {}
