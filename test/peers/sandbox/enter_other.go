//go:build !linux

package sandbox

import "errors"

// Enter fails: only Linux has network namespaces.
func Enter() error {
	return errors.New("the peers need a network namespace, so they run only on Linux")
}
