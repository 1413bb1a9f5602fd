package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"unwind/test/controlplane"
)

// Binary gives the unwind under test: the one that UNWIND_TEST_BINARY names, or
// else one built from this checkout, once, with its failure points.
func Binary(t T) string {
	t.Helper()
	if path := os.Getenv("UNWIND_TEST_BINARY"); path != "" {
		return path
	}
	path, err := build()
	must(t, err)
	return path
}

var buildDir string

var build = sync.OnceValues(func() (string, error) {
	root, err := controlplane.Checkout()
	if err != nil {
		return "", err
	}
	// go test reuses a result until a folder that the test read has changed, and
	// cannot see what the compiler reads.
	if err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path != root && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	}); err != nil {
		return "", err
	}
	if buildDir, err = os.MkdirTemp("", "unwind-build-"); err != nil {
		return "", err
	}
	path := filepath.Join(buildDir, "unwind")
	cmd := exec.Command("go", "build", "-C", root, "-tags=failpoints", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/unwind")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building unwind: %w\n%s", err, out)
	}
	return path, nil
})
