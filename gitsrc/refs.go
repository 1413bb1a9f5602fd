package gitsrc

import (
	"errors"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"unwind/gitsrc/dial"
)

// refs are a repository's references.
type refs interface {
	// find gives nil for a name that does not exist.
	find(name plumbing.ReferenceName) (*plumbing.Reference, error)
	tags() ([]string, error)
}

// listedRefs are what a server advertised.
type listedRefs map[plumbing.ReferenceName]*plumbing.Reference

func (l listedRefs) find(name plumbing.ReferenceName) (*plumbing.Reference, error) {
	return l[name], nil
}

func (l listedRefs) tags() (tags []string, _ error) {
	for name := range l {
		if name.IsTag() {
			tags = append(tags, strings.TrimPrefix(name.String(), "refs/tags/"))
		}
	}
	return tags, nil
}

// localRefs reads each reference from disk once.
type localRefs struct {
	store *store
	seen  dial.Once[plumbing.ReferenceName, *plumbing.Reference]
}

func (l *localRefs) find(name plumbing.ReferenceName) (*plumbing.Reference, error) {
	// The name becomes a path, so it must not be able to leave refs/.
	if name != plumbing.HEAD && (!strings.HasPrefix(name.String(), "refs/") || name.Validate() != nil) {
		return nil, nil
	}
	return l.seen.Do(name, func() (*plumbing.Reference, error) {
		ref, err := l.store.newStorage().Reference(name)
		if errors.Is(err, plumbing.ErrReferenceNotFound) {
			return nil, nil
		}
		return ref, err
	})
}

func (l *localRefs) tags() ([]string, error) {
	all, err := l.store.newStorage().IterReferences()
	if err != nil {
		return nil, err
	}
	listed := listedRefs{}
	if err := all.ForEach(func(ref *plumbing.Reference) error { listed[ref.Name()] = ref; return nil }); err != nil {
		return nil, err
	}
	return listed.tags()
}
