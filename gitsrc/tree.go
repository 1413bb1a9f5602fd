package gitsrc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Tree is the files of one commit.
type Tree struct {
	Commit string
	repo   *repository
	root   plumbing.Hash
}

// Kind is what an Entry is.
type Kind uint8

// The kinds of entries.
const (
	Absent Kind = iota
	File
	Dir
	Link
	Submodule
)

// Entry is one name in a directory.
type Entry struct {
	Name string
	Kind Kind
	id   plumbing.Hash
}

// readDir gives a directory's entries, sorted by name. go-git's tree walkers
// are not used: they report what they cannot read as absent.
func (s *store) readDir(id plumbing.Hash) ([]Entry, error) {
	encoded, err := s.decodable(id)
	if err != nil {
		return nil, err
	}
	var tree object.Tree
	if err := tree.Decode(encoded); err != nil {
		return nil, fmt.Errorf("%w %s: %s", ErrDamaged, id, err.Error())
	}
	entries := make([]Entry, len(tree.Entries))
	for i, e := range tree.Entries {
		if e.Name == "" || e.Name == "." || e.Name == ".." || strings.Contains(e.Name, "/") {
			return nil, fmt.Errorf("tree %s has an entry with the invalid name %q", id, e.Name)
		}
		entries[i] = Entry{Name: e.Name, Kind: kindOf(e.Mode), id: e.Hash}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

func kindOf(mode filemode.FileMode) Kind {
	switch mode {
	case filemode.Dir:
		return Dir
	case filemode.Symlink:
		return Link
	case filemode.Submodule:
		return Submodule
	default:
		return File
	}
}

func findEntry(entries []Entry, name string) Entry {
	if i, ok := slices.BinarySearchFunc(entries, name, func(e Entry, name string) int { return strings.Compare(e.Name, name) }); ok {
		return entries[i]
	}
	return Entry{}
}

func (t *Tree) dir(id plumbing.Hash) ([]Entry, error) {
	return t.repo.dirs.Do(id, func() ([]Entry, error) { return t.repo.store.readDir(id) })
}

// descend follows a clean path as far as directories lead, and gives the entry
// where it stopped with what is left of the path.
func (t *Tree) descend(path string) (entry Entry, rest string, err error) {
	entry = Entry{Kind: Dir, id: t.root}
	if path == "." {
		return entry, "", nil
	}
	for rest = path; rest != "" && entry.Kind == Dir; {
		entries, err := t.dir(entry.id)
		if err != nil {
			return Entry{}, "", err
		}
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		entry = findEntry(entries, name)
	}
	return entry, rest, nil
}
