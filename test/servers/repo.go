// Package servers starts real Git, chart and registry servers on loopback for
// tests. Each stops when its test ends.
package servers

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Files maps paths to content. The values of Remove and Link are special.
type Files map[string]string

// Remove, as a path's content, deletes the file or directory.
const Remove = "\x00remove"

const linkMark = "\x00link "

// Link, as a path's content, makes it a symbolic link.
func Link(target string) string { return linkMark + target }

// Repo is a work tree on the branch main.
type Repo struct {
	Dir string
	t   testing.TB
}

// NewRepo makes a repository whose first commit has files.
func NewRepo(t testing.TB, files Files) *Repo {
	t.Helper()
	r := &Repo{Dir: t.TempDir(), t: t}
	r.Git("init", "--quiet", "--initial-branch=main", "--template=")
	r.Commit("Start", files)
	return r
}

func gitEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test Author", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test Author", "GIT_COMMITTER_EMAIL=test@example.com",
	}
}

func git(args ...string) *exec.Cmd {
	cmd := exec.Command("git", append([]string{"-c", "maintenance.auto=false"}, args...)...)
	cmd.Env = gitEnv()
	return cmd
}

// Git runs git in the repository and gives its trimmed output.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	output, err := git(append([]string{"-C", r.Dir}, args...)...).CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// Commit changes files, and gives the new commit's id.
func (r *Repo) Commit(subject string, files Files) string {
	r.t.Helper()
	for name, content := range files {
		if err := write(filepath.Join(r.Dir, name), content); err != nil {
			r.t.Fatal(err)
		}
	}
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message", subject)
	return r.Git("rev-parse", "HEAD")
}

func write(name, content string) error {
	if err := os.RemoveAll(name); err != nil || content == Remove {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o750); err != nil {
		return err
	}
	if target, ok := strings.CutPrefix(content, linkMark); ok {
		return os.Symlink(target, name)
	}
	return os.WriteFile(name, []byte(content), 0o600)
}
