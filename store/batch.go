package store

import (
	"bytes"
	"encoding/json"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// batch is a write transaction that keeps the checksums and the ledger true.
type batch struct {
	tx      *bolt.Tx
	ledger  ledger
	changed bool
}

// change sets a record, or with a nil payload deletes it.
type change struct{ key, payload []byte }

// fillPercent suits records that are mostly written in key order and seldom grow.
const fillPercent = 0.9

func (f *dbFile) update(write func(*batch) error) error {
	tx, err := f.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	b := &batch{tx: tx}
	if b.ledger, err = readLedger(tx); err != nil {
		return err
	}
	if err := write(b); err != nil || !b.changed {
		return err
	}
	if err := b.putJSON(metaBucket, ledgerKey, b.ledger); err != nil {
		return err
	}
	// An outdated root page would bring its own ledger along, but not this number.
	if err := b.putJSON(metaBucket, writeKey, tx.ID()); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	// The write is safe by now, whatever becomes of this.
	_ = f.View(func(tx *bolt.Tx) error { evict(tx); return nil })
	return nil
}

func (b *batch) bucket(name string) (*bolt.Bucket, error) {
	bucket, err := b.tx.CreateBucketIfNotExists([]byte(name))
	if err == nil {
		bucket.FillPercent = fillPercent
	}
	return bucket, err
}

// apply makes the changes in key order: within one transaction, bbolt takes
// quadratic time for any other. Of two changes to one key the later wins. It
// uses the changes up.
func (b *batch) apply(name string, changes ...change) error {
	if len(changes) == 0 {
		return nil
	}
	bucket, err := b.bucket(name)
	if err != nil {
		return err
	}
	slices.SortStableFunc(changes, func(a, b change) int { return bytes.Compare(a.key, b.key) })
	total := b.ledger[name]
	for i, c := range changes {
		changes[i] = change{} // or a big write would hold each record twice
		var record []byte
		if c.payload != nil {
			record = seal(c.key, c.payload)
		}
		old := bucket.Get(c.key)
		if bytes.Equal(old, record) {
			continue
		}
		if old != nil {
			if _, err := unseal(name, c.key, old); err != nil {
				return err
			}
			total = total.without(old)
		}
		if record == nil {
			err = bucket.Delete(c.key)
		} else {
			total, err = total.with(record), bucket.Put(c.key, record)
		}
		if err != nil {
			return err
		}
		b.changed = true
	}
	if name != metaBucket {
		b.ledger[name] = total
	}
	return nil
}

func (b *batch) putJSON(bucket string, key []byte, value any) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return b.apply(bucket, change{key, payload})
}

// reserve gives the first of n numbers that the bucket has not given before.
func (b *batch) reserve(name string, n int) (uint64, error) {
	bucket, err := b.bucket(name)
	if err != nil {
		return 0, err
	}
	first := bucket.Sequence()
	return first, bucket.SetSequence(first + uint64(n))
}
