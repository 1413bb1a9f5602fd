package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	// FileName is the name of the store's file in the state directory.
	FileName = "unwind.db"
	// draftSuffix marks a file that is being built to take the store's place.
	draftSuffix = ".new"

	// lockWait lets a short command, or a process that was just killed, let go.
	lockWait = time.Second
	// mappedBytes is address space, not memory. While the file fits, a write never
	// has to wait for a reader in order to map it again.
	mappedBytes = 1 << 30
	growthBytes = 1 << 20
)

// Open opens the store in dir for this process alone, and creates it if there
// is none. It verifies the whole file first.
func Open(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the state directory: %w; set stateDir to a place that this user may write", err)
	}
	return open(dir, false, currentFormat)
}

// OpenReadOnly opens the store in dir without creating or changing anything.
// The error wraps fs.ErrNotExist if there is none. Readers share the directory
// with each other but not with Open, so they should close it soon.
func OpenReadOnly(dir string) (*Store, error) { return open(dir, true, currentFormat) }

func open(dir string, readOnly bool, format format) (*Store, error) {
	s := &Store{path: filepath.Join(dir, FileName), readOnly: readOnly, format: format}
	var err error
	if s.dir, err = lockDir(dir, readOnly); err == nil {
		if err = s.guard(s.attach); err != nil {
			_ = s.Close()
			_ = unlock(s.dir)
		}
	}
	switch {
	case errors.Is(err, ErrLocked), errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("state directory %s is %w: stop it, or give this one another stateDir", dir, ErrLocked)
	case err != nil:
		return nil, s.explain("open", err)
	}
	return s, nil
}

// lockDir locks the directory rather than the file, which compaction replaces.
func lockDir(path string, shared bool) (*os.File, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	how := syscall.LOCK_EX
	if shared {
		how = syscall.LOCK_SH
	}
	for deadline := time.Now().Add(lockWait); ; time.Sleep(20 * time.Millisecond) {
		switch err = syscall.Flock(int(dir.Fd()), how|syscall.LOCK_NB); {
		case err == nil:
			return dir, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			_ = dir.Close()
			return nil, fmt.Errorf("its directory cannot be locked: %w", err)
		case time.Now().After(deadline):
			_ = dir.Close()
			return nil, ErrLocked
		}
	}
}

// unlock closes a locked file. Closing alone would leave the lock to a mapping,
// or to a child process that has been forked and not yet started.
func unlock(file *os.File) error {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	return file.Close()
}

func (s *Store) attach() error {
	if _, err := os.Lstat(s.path); errors.Is(err, fs.ErrNotExist) && !s.readOnly {
		if err := s.create(); err != nil {
			return err
		}
	}
	found, err := verifyPath(s.path, s.format)
	if err != nil {
		return err
	}
	outdated := found.version < s.format.version()
	if outdated && s.readOnly {
		return fmt.Errorf("it has the older format %d; `unwind run` upgrades it", found.version)
	}
	if s.file, err = openFile(s.path, s.readOnly, 0); err != nil || s.readOnly {
		return err
	}
	// A backup that was copied into place may have any mode. Some volumes refuse
	// chmod, and a draft that cannot be removed is reported when it is in the way.
	_ = s.file.raw.Chmod(0o600)
	_ = os.Remove(s.path + draftSuffix)
	if outdated {
		return s.file.update(func(b *batch) error { return s.format.migrate(b, found.version) })
	}
	return nil
}

// openFile creates a file only if create is os.O_CREATE.
func openFile(path string, readOnly bool, create int) (*dbFile, error) {
	file := &dbFile{}
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		ReadOnly: readOnly, Timeout: lockWait, InitialMmapSize: mappedBytes, FreelistType: bolt.FreelistMapType,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			file.raw, err = os.OpenFile(name, flag&^os.O_CREATE|create, mode)
			return file.raw, err
		},
	})
	if err != nil {
		return nil, err
	}
	db.AllocSize = growthBytes
	file.DB = db
	return file, nil
}

func (s *Store) create() error {
	file, err := s.replace(func(draft *dbFile) error {
		return draft.update(func(b *batch) error { return s.format.stamp(b) })
	})
	if file != nil {
		err = errors.Join(err, file.Close())
	}
	return err
}

// replace builds a file aside and then renames it into place, so that a crash
// leaves either the old state or the new. It gives the new file, still open,
// whenever that has taken the name, even with an error.
func (s *Store) replace(fill func(draft *dbFile) error) (*dbFile, error) {
	path := s.path + draftSuffix
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	draft, err := openFile(path, false, os.O_CREATE)
	if err == nil {
		if err = fill(draft); err == nil {
			err = os.Rename(path, s.path)
		}
		if err == nil {
			return draft, s.dir.Sync()
		}
		_ = draft.Close()
	}
	_ = os.Remove(path)
	return nil, err
}
