package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"unwind/engine/model"
)

// Every file that bbolt writes must also pass verification, or a sound store
// would be refused at the next start.
func TestRandomWritesReadBackAndStaySound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	dir := t.TempDir()
	s := openIn(t, dir)
	inv := model.NewInventory()
	var journal []model.Event
	for step := range 120 {
		s.file.NoSync = true
		at, from := noon.Add(time.Duration(step)*time.Minute), random.IntN(1500)
		to := from + 1 + random.IntN(1<<random.IntN(10))
		c := deleting(model.RemovalID(fmt.Sprint(random.IntN(5))), at, from, to)
		if random.IntN(2) == 0 {
			c = model.NewChanges()
			for i := from; i < to; i++ {
				c.Entries[entry(i).Ref] = nil
			}
		}
		succeed(t, s.Commit(c))
		inv.Apply(c)
		journal = append(journal, c.Journal...)
		if random.IntN(10) == 0 {
			limit := at.Add(-time.Duration(random.IntN(10)) * time.Minute)
			succeed(t, s.Expire(limit, limit))
			journal = slices.DeleteFunc(journal, func(e model.Event) bool { return e.Time.Before(limit) })
		}
		succeed(t, s.Close())
		s = openIn(t, dir)
	}
	same(t, "inventory", must(s.Load()), inv)
	same(t, "journal", must(s.Journal(time.Time{})), journal)
}
