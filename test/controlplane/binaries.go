package controlplane

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Read before any test can change directory.
var startDir, startDirErr = os.Getwd()

// Checkout gives the root of the checkout that the tests were started in.
func Checkout() (string, error) {
	if startDirErr != nil {
		return "", startDirErr
	}
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, findScript)); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("run this from inside a checkout of unwind")
}

const findScript = "test/controlplane/binaries.sh"

// binaries gives the folder that holds the three programs.
var binaries = sync.OnceValues(func() (string, error) {
	root, err := Checkout()
	if err != nil {
		return "", err
	}
	script := exec.Command("/bin/sh", filepath.Join(root, findScript))
	script.Stderr = os.Stderr
	dir, err := script.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", findScript, err)
	}
	return strings.TrimSpace(string(dir)), nil
})
