//go:build failpoints

package engine

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

var failpointHits atomic.Int64

// failpoint makes the point that UNWIND_FAILPOINT=NAME:kill|error[:N] names
// kill the process at its Nth hit, or fail from then on.
func failpoint(name string) error {
	parts := append(strings.Split(os.Getenv("UNWIND_FAILPOINT"), ":"), "1", "1")
	if parts[0] != name {
		return nil
	}
	if nth, _ := strconv.ParseInt(parts[2], 10, 64); failpointHits.Add(1) < nth {
		return nil
	}
	if parts[1] == "kill" {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	return fmt.Errorf("failure point %s", name)
}
