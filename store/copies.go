package store

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"

	"unwind/engine/model"
)

// A copy is stored as a stamp, its JSON without the body, a newline and the
// body: expiry then decodes nothing, and the body is spared base64.

func (b *batch) writeCopies(copies []model.Copy) error {
	if len(copies) == 0 {
		return nil
	}
	first, err := b.reserve(copiesBucket, len(copies))
	if err != nil {
		return err
	}
	changes := make([]change, len(copies))
	for i, c := range copies {
		body := c.Body
		c.Body = nil
		header, err := json.Marshal(&c)
		if err != nil {
			return err
		}
		changes[i] = change{
			key:     slices.Concat(nameKey(c.Removal), refKey(c.Ref), nameKey(c.UID)),
			payload: slices.Concat(makeStamp(c.At, first+uint64(i)), header, []byte{'\n'}, body),
		}
	}
	return b.apply(copiesBucket, changes...)
}

func splitCopy(payload []byte) (stamp, header, body []byte, err error) {
	if len(payload) < stampSize {
		return nil, nil, nil, damagef("a record of %s cannot be decoded", copiesBucket)
	}
	header, body, _ = bytes.Cut(payload[stampSize:], []byte{'\n'})
	return payload[:stampSize], header, body, nil
}

// Copies gives a removal's copies, oldest first: for each incarnation of an
// object, the one that was committed last.
func (s *Store) Copies(id model.RemovalID) ([]model.Copy, error) {
	byStamp, prefix := map[string]model.Copy{}, nameKey(id)
	err := s.view(func(tx *bolt.Tx) error {
		return scan(tx, copiesBucket, prefix, func(key, payload []byte) (bool, error) {
			if !bytes.HasPrefix(key, prefix) {
				return false, nil
			}
			stamp, header, body, err := splitCopy(payload)
			if err != nil {
				return false, err
			}
			var c model.Copy
			err = decodePayload(copiesBucket, header, &c)
			c.Body = append([]byte(nil), body...)
			byStamp[string(stamp)] = c
			return true, err
		})
	})
	if err != nil {
		return nil, err
	}
	var copies []model.Copy
	for _, stamp := range slices.Sorted(maps.Keys(byStamp)) {
		copies = append(copies, byStamp[stamp])
	}
	return copies, nil
}
