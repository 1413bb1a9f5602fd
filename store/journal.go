package store

import (
	"encoding/json"
	"time"

	bolt "go.etcd.io/bbolt"

	"unwind/engine/model"
)

func (b *batch) appendJournal(events []model.Event) error {
	if len(events) == 0 {
		return nil
	}
	first, err := b.reserve(journalBucket, len(events))
	if err != nil {
		return err
	}
	changes := make([]change, len(events))
	for i := range events {
		changes[i].key = makeStamp(events[i].Time, first+uint64(i))
		if changes[i].payload, err = json.Marshal(&events[i]); err != nil {
			return err
		}
	}
	return b.apply(journalBucket, changes...)
}

// Journal gives the events at or after since, oldest first. Events of one time
// keep the order in which they were committed.
func (s *Store) Journal(since time.Time) ([]model.Event, error) {
	var events []model.Event
	shared := newSharer()
	err := s.view(func(tx *bolt.Tx) error {
		return scan(tx, journalBucket, makeStamp(since, 0), func(_, payload []byte) (bool, error) {
			var event model.Event
			err := decodePayload(journalBucket, payload, &event)
			shared.event(&event)
			events = append(events, event)
			return true, err
		})
	})
	if err != nil {
		return nil, err
	}
	return events, nil
}
