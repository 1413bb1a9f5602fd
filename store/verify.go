package store

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"unwind/store/internal/pages"
)

// survey is what verifying a file found.
type survey struct {
	version          int
	tallies          ledger
	bytes, freeBytes int64
}

func verifyPath(path string, f format) (survey, error) {
	// Without O_NONBLOCK, a pipe in the file's place would block for ever.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return survey{}, err
	}
	defer func() { _ = file.Close() }()
	return verify(file, f)
}

// verify checks a file's structure, every checksum and the ledger. Nothing may
// write to the file meanwhile.
func verify(file *os.File, f format) (survey, error) {
	info, err := file.Stat()
	if err != nil {
		return survey{}, err
	}
	if !info.Mode().IsRegular() {
		return survey{}, damage("it is not a regular file")
	}
	found, meta := survey{tallies: ledger{}}, map[string][]byte{}
	var badRecord error
	summary, err := pages.Walk(file, info.Size(), func(bucket string, key, record []byte) {
		if bucket == metaBucket {
			meta[string(key)] = bytes.Clone(record)
		} else if _, err := unseal(bucket, key, record); err != nil {
			badRecord = damagef("a record of %q fails its checksum", bucket)
		} else {
			found.tallies[bucket] = found.tallies[bucket].with(record)
		}
	})
	if flaw, ok := errors.AsType[pages.Flaw](err); ok {
		return survey{}, damage(flaw)
	} else if err != nil {
		return survey{}, err
	}
	found.bytes, found.freeBytes = summary.Bytes, summary.FreeBytes

	// A newer format may have records that only look damaged, so it comes first.
	if found.version, err = f.accept(meta[string(formatKey)]); err != nil {
		return survey{}, err
	}
	if badRecord != nil {
		return survey{}, badRecord
	}
	var written ledger
	if err := decodeRecord(metaBucket, ledgerKey, meta[string(ledgerKey)], &written); err != nil {
		return survey{}, err
	}
	for _, bucket := range slices.Concat(slices.Sorted(maps.Keys(written)), slices.Sorted(maps.Keys(found.tallies))) {
		if err := written.confirm(bucket, found.tallies[bucket]); err != nil {
			return survey{}, err
		}
	}
	var lastWrite uint64
	if err := decodeRecord(metaBucket, writeKey, meta[string(writeKey)], &lastWrite); err != nil {
		return survey{}, err
	}
	if lastWrite < summary.LastWrite {
		return survey{}, damage("its last write is missing")
	}
	return found, nil
}

// Check verifies the whole file again, decodes the inventory and the journal,
// and describes the store in one line.
func (s *Store) Check() (summary string, err error) {
	found, err := s.verifyAtRest()
	if err != nil {
		return "", s.explain("check", err)
	}
	if _, err := s.Load(); err != nil {
		return "", err
	}
	if _, err := s.Journal(time.Time{}); err != nil {
		return "", err
	}
	count := func(bucket string) int64 { return found.tallies[bucket].Records }
	return fmt.Sprintf("%s is sound: format %d, %d objects, %d apps, %d removals, %d journal records, %d copies, %.1f MiB in use",
		s.path, found.version, count(entriesBucket), count(appsBucket), count(removalsBucket), count(journalBucket),
		count(copiesBucket), float64(found.bytes-found.freeBytes)/(1<<20)), nil
}

func (s *Store) verifyAtRest() (survey, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	file, err := s.current()
	if err != nil {
		return survey{}, err
	}
	if err := s.stillInPlace(file); err != nil {
		return survey{}, err
	}
	return verify(file.raw, s.format)
}
