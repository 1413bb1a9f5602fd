// Package store keeps the inventory, the journal and the copies of deleted
// objects in one bbolt file. docs/state.md describes the format.
package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"
	"sync"
	"syscall"

	bolt "go.etcd.io/bbolt"
)

var (
	// ErrLocked is wrapped when another process has the state directory open.
	ErrLocked = errors.New("in use by another unwind process")
	// ErrDamaged is wrapped when the file cannot be trusted.
	ErrDamaged = errors.New("damaged")
)

// damage says what is wrong with the file.
type damage string

func (d damage) Error() string { return string(d) }

func damagef(format string, args ...any) error { return damage(fmt.Sprintf(format, args...)) }

// Store is an open state directory. It is safe for concurrent use.
type Store struct {
	path     string
	readOnly bool
	format   format
	dir      *os.File // holds the lock

	// writing serialises writes, and whatever needs the file to stand still.
	writing sync.Mutex
	// retiring counts files that compaction replaced and that still have readers.
	retiring sync.WaitGroup

	mu   sync.Mutex
	file *dbFile // nil once closed
	// crashed is set once bbolt has panicked, after which its locks may be held for good.
	crashed error
}

// dbFile is a bbolt database and the file under it.
type dbFile struct {
	*bolt.DB
	raw *os.File
}

func (s *Store) current() (*dbFile, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.file, s.usable()
}

func (s *Store) usable() error {
	if s.file == nil {
		return fs.ErrClosed
	}
	return s.crashed
}

// beginRead holds mu throughout, so that compaction cannot close the file in between.
func (s *Store) beginRead() (*bolt.Tx, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.usable(); err != nil {
		return nil, err
	}
	return s.file.Begin(false)
}

// view runs read on a snapshot, and leaves none of the file resident.
func (s *Store) view(read func(*bolt.Tx) error) error {
	return s.explain("read", s.guard(func() error {
		tx, err := s.beginRead()
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		defer evict(tx)
		return read(tx)
	}))
}

// update runs write as one transaction, which reaches the disk only if it changed something.
func (s *Store) update(write func(*batch) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.explain("write", s.guard(func() error {
		file, err := s.writable()
		if err != nil {
			return err
		}
		return file.update(write)
	}))
}

func (s *Store) writable() (*dbFile, error) {
	if s.readOnly {
		return nil, errors.New("it is open for reading only")
	}
	file, err := s.current()
	if err != nil {
		return nil, err
	}
	return file, s.stillInPlace(file)
}

// stillInPlace refuses a file that no restart would find again.
func (s *Store) stillInPlace(file *dbFile) error {
	opened, err := file.raw.Stat()
	if err != nil {
		return err
	}
	named, err := os.Stat(s.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(opened, named) {
		return errors.New("it was removed or replaced while in use; restart unwind")
	}
	return err
}

// guard turns a panic in bbolt, or a fault in its mapping, into an error. The
// file was verified when it was opened, so either means that it changed since.
func (s *Store) guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = damage("it changed or became unreadable while in use")
			s.mu.Lock()
			defer s.mu.Unlock()
			s.crashed = err
		}
	}()
	return use()
}

// explain gives an error as one line that names the file and, if it can, the fix.
func (s *Store) explain(verb string, err error) error {
	if err == nil {
		return nil
	}
	if what, ok := errors.AsType[damage](err); ok {
		return fmt.Errorf("state file %s is %w (%s): restore a backup, or move the file away to rebuild the inventory, which deletes nothing",
			s.path, ErrDamaged, string(what))
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("cannot %s state file %s: %w; free some space", verb, s.path, err)
	}
	return fmt.Errorf("cannot %s state file %s: %w", verb, s.path, err)
}

// Backup writes a consistent copy of the file. A slow writer holds nothing up.
func (s *Store) Backup(to io.Writer) error {
	var copying error
	err := s.view(func(tx *bolt.Tx) error {
		_, copying = tx.WriteTo(to)
		return nil
	})
	if copying != nil {
		return fmt.Errorf("cannot back up state file %s: %w", s.path, copying)
	}
	return err
}

// Close waits for calls in progress and releases the directory. A second Close does nothing.
func (s *Store) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	file, crashed := s.file, s.crashed
	s.file = nil
	s.mu.Unlock()
	if file == nil {
		return nil
	}
	if crashed != nil {
		// bbolt's Close could wait for ever, and its mapping would keep its lock alive.
		return s.explain("close", errors.Join(unlock(file.raw), unlock(s.dir)))
	}
	s.retiring.Wait()
	return s.explain("close", errors.Join(file.Close(), unlock(s.dir)))
}
