package store

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"math"
	"time"

	bolt "go.etcd.io/bbolt"
)

const checksumSize = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum covers the key too, so a record under the wrong key is noticed.
func checksum(key, payload []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, payload)
}

// seal gives the stored form of a payload: its checksum, then itself.
func seal(key, payload []byte) []byte {
	record := make([]byte, 0, checksumSize+len(payload))
	return append(binary.BigEndian.AppendUint32(record, checksum(key, payload)), payload...)
}

func unseal(bucket string, key, record []byte) (payload []byte, err error) {
	if len(record) < checksumSize || binary.BigEndian.Uint32(record) != checksum(key, record[checksumSize:]) {
		return nil, damagef("a record of %s fails its checksum", bucket)
	}
	return record[checksumSize:], nil
}

// tally sums up a bucket, so that a lost, extra or outdated record is noticed.
type tally struct {
	Records int64  `json:"records"`
	Sum     uint64 `json:"sum"`
}

// ledger has the tally of every bucket but meta.
type ledger map[string]tally

func (t tally) with(record []byte) tally {
	return tally{t.Records + 1, t.Sum + uint64(binary.BigEndian.Uint32(record))}
}

func (t tally) without(record []byte) tally {
	return tally{t.Records - 1, t.Sum - uint64(binary.BigEndian.Uint32(record))}
}

func (l ledger) confirm(bucket string, found tally) error {
	switch written := l[bucket]; {
	case found.Records != written.Records:
		return damagef("%q has %d records where %d were written", bucket, found.Records, written.Records)
	case found.Sum != written.Sum:
		return damagef("%q has other records than were written", bucket)
	}
	return nil
}

func readLedger(tx *bolt.Tx) (ledger, error) {
	l := ledger{}
	_, err := getJSON(tx, metaBucket, ledgerKey, &l)
	return l, err
}

// get gives a payload, valid until tx ends, or nil if there is no such record.
func get(tx *bolt.Tx, bucket string, key []byte) ([]byte, error) {
	if b := tx.Bucket([]byte(bucket)); b != nil {
		if record := b.Get(key); record != nil {
			return unseal(bucket, key, record)
		}
	}
	return nil, nil
}

func getJSON[T any](tx *bolt.Tx, bucket string, key []byte, into *T) (found bool, err error) {
	payload, err := get(tx, bucket, key)
	if payload == nil {
		return false, err
	}
	return true, decodePayload(bucket, payload, into)
}

// evictEvery bounds how much of the file a long scan keeps resident.
const evictEvery = 8 << 20

// scan visits a bucket's records in order, from a key or from the start, for as
// long as visit asks for more. A scan of the whole bucket is held to the ledger.
func scan(tx *bolt.Tx, bucket string, from []byte, visit func(key, payload []byte) (more bool, err error)) error {
	var found tally
	if b := tx.Bucket([]byte(bucket)); b != nil {
		cursor, resident := b.Cursor(), 0
		for key, record := cursor.Seek(from); key != nil; key, record = cursor.Next() {
			payload, err := unseal(bucket, key, record)
			if err != nil {
				return err
			}
			if more, err := visit(key, payload); err != nil || !more {
				return err
			}
			found = found.with(record)
			if resident += len(record); resident > evictEvery {
				evict(tx)
				resident = 0
			}
		}
	}
	if from != nil {
		return nil
	}
	written, err := readLedger(tx)
	if err != nil {
		return err
	}
	return written.confirm(bucket, found)
}

// longestPart keeps keys within bbolt's limit whatever names Git holds.
const longestPart = 253

// makeKey joins parts so that no two lists give one key, and so that the key of
// a list starts with the key of each of its prefixes.
func makeKey(parts ...string) []byte {
	key := make([]byte, 0, 128)
	for _, part := range parts {
		if len(part) > longestPart {
			digest := sha256.Sum256([]byte(part))
			key = append(append(key, math.MaxUint8), digest[:]...)
		} else {
			key = append(append(key, byte(len(part))), part...)
		}
	}
	return key
}

const stampSize = 16

// makeStamp gives bytes that sort by time, and then by sequence.
func makeStamp(at time.Time, sequence uint64) []byte {
	nanoseconds := max(0, at.Sub(time.Unix(0, 0)))
	stamp := binary.BigEndian.AppendUint64(make([]byte, 0, stampSize), uint64(nanoseconds))
	return binary.BigEndian.AppendUint64(stamp, sequence)
}
