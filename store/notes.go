package store

import (
	"bytes"

	bolt "go.etcd.io/bbolt"

	"unwind/engine/model"
)

// SaveReport keeps a report, for commands that run while no daemon does.
func (s *Store) SaveReport(report model.Report) error {
	return s.update(func(b *batch) error { return b.putJSON(controlBucket, reportKey, &report) })
}

// Report gives the last saved report, if there is one. Like a report that came
// over the socket, its items lack Ref and Covers.
func (s *Store) Report() (report model.Report, found bool, err error) {
	err = s.view(func(tx *bolt.Tx) (err error) {
		found, err = getJSON(tx, controlBucket, reportKey, &report)
		return err
	})
	if err != nil {
		return model.Report{}, false, err
	}
	return report, found, nil
}

// Note gives the value that SetNote stored under a name, or nil.
func (s *Store) Note(name string) (value []byte, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		payload, err := get(tx, notesBucket, nameKey(name))
		value = bytes.Clone(payload)
		return err
	})
	return value, err
}

// SetNote stores a small value under a name. An empty value deletes the note,
// and the value that it already has costs no write.
func (s *Store) SetNote(name string, value []byte) error {
	if len(value) == 0 {
		value = nil
	}
	return s.update(func(b *batch) error { return b.apply(notesBucket, change{nameKey(name), value}) })
}
