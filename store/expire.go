package store

import (
	"bytes"
	"time"

	bolt "go.etcd.io/bbolt"
)

const (
	// The file is compacted when a quarter of it, and at least this much, is free.
	worthCompacting = 256 << 10
	// compactStep bounds the memory that compaction takes.
	compactStep = 8 << 20
)

// Expire drops the copies and journal events from before the given times, and
// then compacts the file if that pays. If none is due, it writes nothing.
func (s *Store) Expire(copiesBefore, journalBefore time.Time) error {
	dropped := false
	err := s.update(func(b *batch) error {
		copies, err := dueCopies(b.tx, makeStamp(copiesBefore, 0))
		if err != nil {
			return err
		}
		events, err := dueEvents(b.tx, makeStamp(journalBefore, 0))
		if err != nil {
			return err
		}
		evict(b.tx)
		dropped = len(copies)+len(events) > 0
		if err := b.apply(copiesBucket, copies...); err != nil {
			return err
		}
		return b.apply(journalBucket, events...)
	})
	if err != nil || !dropped {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.explain("compact", s.guard(s.compact))
}

func dueCopies(tx *bolt.Tx, limit []byte) (due []change, err error) {
	err = scan(tx, copiesBucket, nil, func(key, payload []byte) (bool, error) {
		if bytes.Compare(payload, limit) < 0 {
			due = append(due, change{key: bytes.Clone(key)})
		}
		return true, nil
	})
	return due, err
}

func dueEvents(tx *bolt.Tx, limit []byte) (due []change, err error) {
	err = scan(tx, journalBucket, nil, func(key, _ []byte) (bool, error) {
		old := bytes.Compare(key, limit) < 0
		if old {
			due = append(due, change{key: bytes.Clone(key)})
		}
		return old, nil
	})
	return due, err
}

// compact moves the records to a new file, since a bbolt file never shrinks.
func (s *Store) compact() error {
	old, err := s.writable()
	if err != nil {
		return err
	}
	found, err := verify(old.raw, s.format)
	if err != nil || found.freeBytes < max(worthCompacting, found.bytes/4) {
		return err
	}
	compacted, err := s.replace(func(draft *dbFile) error {
		if err := bolt.Compact(draft.DB, old.DB, compactStep); err != nil {
			return err
		}
		// The new file numbers its transactions afresh; any write records that.
		if err := draft.update(func(b *batch) error { b.changed = true; return nil }); err != nil {
			return err
		}
		_, err := verify(draft.raw, s.format)
		return err
	})
	if compacted != nil {
		s.mu.Lock()
		s.file = compacted
		s.mu.Unlock()
		// Closing waits for the old file's readers, and a backup may be slow.
		s.retiring.Go(func() { _ = old.Close() })
	}
	return err
}
