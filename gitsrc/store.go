package gitsrc

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// MaxFileSize bounds each file that is read.
const MaxFileSize = 32 << 20

var (
	// ErrDamaged is wrapped when an object that must exist cannot be read. The
	// same read may work later.
	ErrDamaged = errors.New("missing or damaged Git object")

	errTooLarge = fmt.Errorf("over the limit of %d MiB for one file", MaxFileSize>>20)
)

// store is one object database. go-git's storage is not safe for concurrent
// use, so every read takes the lock and returns a copy.
type store struct {
	dir   string
	clone bool
	cache cache.Object

	// fetching admits one download at a time.
	fetching chan struct{}
	// damaged makes the next download start the clone afresh.
	damaged atomic.Bool

	mu      sync.Mutex
	storage *filesystem.Storage
}

// findGitDir gives the Git directory of a bare repository or a work tree.
func findGitDir(path string) (string, error) {
	dir := filepath.Join(path, ".git")
	if link, err := os.ReadFile(dir); err == nil {
		dir = relativeTo(path, strings.TrimPrefix(string(link), "gitdir:"))
	} else if errors.Is(err, fs.ErrNotExist) {
		dir = path
	}
	if _, err := os.Stat(filepath.Join(dir, "HEAD")); errors.Is(err, fs.ErrNotExist) {
		return "", errors.New("there is no Git repository at this path")
	} else if err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

func relativeTo(dir, path string) string {
	if path = strings.TrimSpace(path); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func (s *store) newStorage() *filesystem.Storage {
	files := osfs.New(s.dir)
	if common, err := os.ReadFile(filepath.Join(s.dir, "commondir")); err == nil {
		files = dotgit.NewRepositoryFilesystem(files, osfs.New(relativeTo(s.dir, string(common))))
	}
	return filesystem.NewStorageWithOptions(files, s.cache, filesystem.Options{
		MaxOpenDescriptors: 2, LargeObjectThreshold: MaxFileSize, AlternatesFS: osfs.New("/"),
	})
}

func (s *store) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget()
}

func (s *store) forget() {
	if s.storage != nil {
		_ = s.storage.Close() // only read from
		s.storage = nil
	}
}

// use runs read, and after a failure once more on a reopened storage, since
// packs come and go under an open one.
func (s *store) use(read func(*filesystem.Storage) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.storage != nil {
		if err := read(s.storage); err == nil || errors.Is(err, errTooLarge) {
			return err
		}
		s.forget()
	}
	s.storage = s.newStorage()
	return read(s.storage)
}

// has reports whether an object can be read, and notices a clone that lists it
// and cannot read it.
func (s *store) has(id plumbing.Hash) bool {
	broken := false
	err := s.use(func(storage *filesystem.Storage) error {
		_, err := storage.EncodedObject(plumbing.AnyObject, id)
		broken = err != nil && (!errors.Is(err, plumbing.ErrObjectNotFound) || storage.HasEncodedObject(id) == nil)
		return err
	})
	if broken {
		s.damaged.Store(s.clone)
	}
	return err == nil
}

// read gives an object that must exist, checked against its id.
func (s *store) read(id plumbing.Hash) (kind plumbing.ObjectType, data []byte, err error) {
	err = s.use(func(storage *filesystem.Storage) error {
		encoded, err := storage.EncodedObject(plumbing.AnyObject, id)
		if err != nil {
			return err
		}
		if encoded.Size() > MaxFileSize {
			return errTooLarge
		}
		content, err := encoded.Reader()
		if err != nil {
			return err
		}
		defer content.Close()
		kind, data = encoded.Type(), make([]byte, encoded.Size())
		_, err = io.ReadFull(content, data)
		return err
	})
	if errors.Is(err, errTooLarge) {
		return kind, nil, err
	}
	if err == nil && plumbing.ComputeHash(kind, data) != id {
		err = errors.New("its content does not match its id")
	}
	if err != nil {
		s.damaged.Store(s.clone)
		return kind, nil, fmt.Errorf("%w %s: %s", ErrDamaged, id, err.Error())
	}
	return kind, data, nil
}

func (s *store) decodable(id plumbing.Hash) (plumbing.EncodedObject, error) {
	kind, data, err := s.read(id)
	if err != nil {
		return nil, err
	}
	encoded := &plumbing.MemoryObject{}
	encoded.SetType(kind)
	_, err = encoded.Write(data)
	return encoded, err
}

// commit gives the commit that id is, or that it tags.
func (s *store) commit(id plumbing.Hash) (*object.Commit, error) {
	for {
		encoded, err := s.decodable(id)
		if err != nil {
			return nil, err
		}
		switch encoded.Type() {
		case plumbing.CommitObject:
			commit := &object.Commit{}
			return commit, commit.Decode(encoded)
		case plumbing.TagObject:
			var tag object.Tag
			if err := tag.Decode(encoded); err != nil {
				return nil, err
			}
			id = tag.Target
		default:
			return nil, fmt.Errorf("%s is not a commit", id)
		}
	}
}
