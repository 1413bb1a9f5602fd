package gitsrc

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	maxLinkHops = 40
	// manyProbes is where a Trace trades precision for size.
	manyProbes = 32
)

// ErrOutside is wrapped when a path or a link leaves its repository.
var ErrOutside = errors.New("leaves the repository")

// View reads a Tree and notes what it saw. Paths are relative to the
// repository's root, and links are followed within it. An error wraps
// fs.ErrNotExist only if the path is provably absent. A View is for one goroutine.
type View struct {
	tree   *Tree
	probes map[string]probe
	read   map[string]plumbing.Hash
}

// probe is what descending to a path found. Its id is zero where only the
// kind mattered.
type probe struct {
	path string
	kind Kind
	id   plumbing.Hash
	rest int
}

// View starts a view.
func (t *Tree) View() *View {
	return &View{tree: t, probes: map[string]probe{}, read: map[string]plumbing.Hash{}}
}

// Stat gives a path's kind (File, Dir or Absent) and its path without links.
func (v *View) Stat(name string) (Kind, string, error) {
	entry, resolved, err := v.resolve(name)
	return entry.Kind, resolved, err
}

func (v *View) resolve(name string) (Entry, string, error) {
	current := path.Clean(name)
	for range maxLinkHops {
		if current == ".." || strings.HasPrefix(current, "../") || path.IsAbs(current) {
			return Entry{}, "", fmt.Errorf("%s: the path, or a link on it, %w", name, ErrOutside)
		}
		entry, rest, err := v.tree.descend(current)
		if err != nil {
			return Entry{}, "", fmt.Errorf("%s: %w", name, err)
		}
		if _, seen := v.probes[current]; !seen {
			v.probes[current] = probe{path: current, kind: entry.Kind, rest: len(rest)}
		}
		reached := path.Clean(current[:len(current)-len(rest)])
		switch {
		case entry.Kind == Submodule:
			return Entry{}, "", SubmoduleError(reached)
		case entry.Kind == Link:
			v.pin(current, entry)
			target, err := v.content(reached, entry)
			if err != nil {
				return Entry{}, "", err
			}
			if current = string(target); !path.IsAbs(current) {
				current = path.Join(path.Dir(reached), current, rest)
			}
		case rest != "":
			return Entry{}, current, nil
		default:
			return entry, current, nil
		}
	}
	return Entry{}, "", fmt.Errorf("%s: links lead in a circle", name)
}

// SubmoduleError refuses the submodule at a path.
func SubmoduleError(name string) error {
	return fmt.Errorf("%s is a Git submodule, which unwind does not fetch; give its repository a source of its own", name)
}

// pin notes that the content at a probed path mattered.
func (v *View) pin(name string, entry Entry) {
	p := v.probes[name]
	p.id = entry.id
	v.probes[name] = p
}

func (v *View) content(name string, entry Entry) ([]byte, error) {
	_, data, err := v.tree.repo.store.read(entry.id)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	v.read[name] = entry.id
	return data, nil
}

func (v *View) open(name string, want Kind, noun string) (Entry, string, error) {
	entry, resolved, err := v.resolve(name)
	switch {
	case err != nil:
		return entry, "", err
	case entry.Kind == Absent:
		return entry, "", fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	case entry.Kind != want:
		return entry, "", fmt.Errorf("%s is not a %s", name, noun)
	}
	v.pin(resolved, entry)
	return entry, resolved, nil
}

// ReadFile gives a file's content.
func (v *View) ReadFile(name string) ([]byte, error) {
	entry, resolved, err := v.open(name, File, "file")
	if err != nil {
		return nil, err
	}
	data, err := v.content(resolved, entry)
	if bytes.HasPrefix(data, []byte("version https://git-lfs.github.com/spec/")) {
		return nil, fmt.Errorf("%s is a Git LFS pointer, which unwind does not follow; commit the file itself", name)
	}
	return data, err
}

// ReadDir gives a directory's entries, sorted by name. They must not be changed.
func (v *View) ReadDir(name string) ([]Entry, error) {
	entry, _, err := v.open(name, Dir, "directory")
	if err != nil {
		return nil, err
	}
	entries, err := v.tree.dir(entry.id)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return entries, nil
}

// Files names each file that was read by its content and path, in no order.
func (v *View) Files() []string {
	files := make([]string, 0, len(v.read))
	for name, id := range v.read {
		files = append(files, id.String()+" "+name)
	}
	return files
}

// Trace is what a View saw, in a form that another commit can be checked against.
type Trace struct{ probes []probe }

// Trace sums up the view. A directory that was listed stands for all below it;
// so does home, if much was read.
func (v *View) Trace(home string) Trace {
	if entry, rest, err := v.tree.descend(home); len(v.probes) > manyProbes && err == nil && rest == "" && entry.Kind == Dir {
		v.probes[home] = probe{path: home, kind: Dir, id: entry.id}
	}
	var trace Trace
	for name, p := range v.probes {
		if !v.covered(name) {
			trace.probes = append(trace.probes, p)
		}
	}
	return trace
}

func (v *View) covered(name string) bool {
	for name != "." {
		name = path.Dir(name)
		if p := v.probes[name]; p.kind == Dir && !p.id.IsZero() {
			return true
		}
	}
	return false
}

// Matches reports whether a View of t would see all that the trace saw.
func (t *Tree) Matches(trace Trace) bool {
	for _, p := range trace.probes {
		entry, rest, err := t.descend(p.path)
		if err != nil || entry.Kind != p.kind || (p.kind != Absent && len(rest) != p.rest) || (!p.id.IsZero() && entry.id != p.id) {
			return false
		}
	}
	return true
}
