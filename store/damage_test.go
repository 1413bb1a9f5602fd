package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"unwind/engine/model"
)

// soundFile gives a file with branch, leaf, overflow, inline and free pages, cut to its used size.
func soundFile(t *testing.T) []byte {
	dir := t.TempDir()
	s := openIn(t, dir)
	succeed(t, s.Commit(wanted(60)))
	succeed(t, s.Commit(deleting("r", noon, 0, 8)))
	succeed(t, s.SetNote("long", bytes.Repeat([]byte("note"), 2000)))
	succeed(t, s.Commit(&model.Changes{Pause: &model.Act{By: "root", At: noon}}))
	return fileBytes(dir)[:must(s.verifyAtRest()).bytes]
}

func wantDamaged(t *testing.T, dir, cause string) {
	t.Helper()
	for _, open := range []func(string) (*Store, error){Open, OpenReadOnly} {
		_, err := open(dir)
		wantError(t, err, filepath.Join(dir, FileName), cause, "restore a backup")
		same(t, "is ErrDamaged", errors.Is(err, ErrDamaged), true)
	}
}

func TestABrokenFileIsRefusedAndLeftAlone(t *testing.T) {
	sound, page := soundFile(t), os.Getpagesize()
	zeroed := func(from, to int) []byte { return slices.Concat(sound[:from], make([]byte, to-from), sound[to:]) }
	for name, c := range map[string]struct {
		content []byte
		cause   string
	}{
		"empty":            {nil, "it is empty"},
		"a few bytes":      {sound[:10], "cut short"},
		"headers only":     {sound[:2*page], "cut short"},
		"one byte short":   {sound[:len(sound)-1], "cut short"},
		"text":             {bytes.Repeat([]byte("mode: enforce\n"), 2000), "does not start like"},
		"first header":     {zeroed(0, page), "does not start like"},
		"second header":    {zeroed(page, 2*page), "header is invalid"},
		"all but headers":  {zeroed(2*page, len(sound)), "is invalid"},
		"a changed record": {bytes.ReplaceAll(sound, []byte("000000000042"), []byte("000000000043")), "checksum"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := dirWith(t, c.content)
			wantDamaged(t, dir, c.cause)
			same(t, "file unchanged", bytes.Equal(fileBytes(dir), c.content), true)
		})
	}
}

func TestSomethingElseInTheFilesPlace(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, FileName)
	succeed(t, syscall.Mkfifo(path, 0o600))
	wantDamaged(t, dir, "not a regular file")

	// The target may be on a volume that is not mounted yet.
	succeed(t, errors.Join(os.Remove(path), os.Symlink(filepath.Join(dir, "unmounted"), path)))
	_, err := Open(dir)
	wantError(t, err, path, "no such file")
}

// editedBehindItsBack changes a file through bbolt, so that its pages stay valid.
func editedBehindItsBack(t *testing.T, content []byte, edit func(*bolt.Tx) error) string {
	dir := dirWith(t, content)
	db := must(bolt.Open(filepath.Join(dir, FileName), 0o600, nil))
	succeed(t, errors.Join(db.Update(edit), db.Close()))
	return dir
}

func TestALostOrOutdatedRecordIsNoticed(t *testing.T) {
	sound, key := soundFile(t), refKey(entry(3).Ref)
	in := func(tx *bolt.Tx, name string) *bolt.Bucket { return tx.Bucket([]byte(name)) }
	for cause, edit := range map[string]func(*bolt.Tx) error{
		`"entries" has 59 records where 60`: func(tx *bolt.Tx) error { return in(tx, entriesBucket).Delete(key) },
		`"entries" has other records`:       func(tx *bolt.Tx) error { return in(tx, entriesBucket).Put(key, seal(key, []byte("{}"))) },
		`"entries" has 0 records`:           func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte(entriesBucket)) },
		`"control" has 0 records`:           func(tx *bolt.Tx) error { return in(tx, controlBucket).Delete(pausedKey) },
		"a record of meta":                  func(tx *bolt.Tx) error { return in(tx, metaBucket).Delete(ledgerKey) },
		"last write is missing":             func(*bolt.Tx) error { return nil },
		"no format record":                  func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte(metaBucket)) },
	} {
		t.Run(cause, func(t *testing.T) { wantDamaged(t, editedBehindItsBack(t, sound, edit), cause) })
	}
}

type contents struct {
	inventory *model.Inventory
	journal   []model.Event
	copies    []model.Copy
	note      []byte
}

func contentsOf(s *Store) contents {
	return contents{must(s.Load()), must(s.Journal(time.Time{})), must(s.Copies("r")), must(s.Note("long"))}
}

func TestRandomDamageIsRefusedOrHarmless(t *testing.T) {
	t.Parallel()
	sound, page := soundFile(t), os.Getpagesize()
	want := contentsOf(openIn(t, dirWith(t, sound)))
	random, dir, refused := rand.New(rand.NewPCG(3, 4)), t.TempDir(), 0
	const rounds = 1500
	for round := range rounds {
		broken := bytes.Clone(sound)
		start, other := random.IntN(len(sound)/page)*page, random.IntN(len(sound)/page)*page
		switch round % 5 {
		case 0:
			broken[start+random.IntN(page)] ^= 1 << random.IntN(8)
		case 1:
			copy(broken[start+8:start+page], sound[other+8:])
		default:
			// Headers and element tables, where damage misleads bbolt most.
			broken[start+random.IntN(16<<random.IntN(5))] ^= 1 << random.IntN(8)
		}
		succeed(t, os.WriteFile(filepath.Join(dir, FileName), broken, 0o600))
		s, err := Open(dir)
		if err != nil {
			same(t, fmt.Sprintf("round %d: %v: is ErrDamaged", round, err), errors.Is(err, ErrDamaged), true)
			refused++
			continue
		}
		if !reflect.DeepEqual(contentsOf(s), want) {
			t.Fatalf("round %d: a damaged file opened with other contents", round)
		}
		s.file.NoSync = true
		succeed(t, s.Commit(deleting("more", noon, 55, 62)))
		must(s.verifyAtRest())
		succeed(t, s.Close())
	}
	if refused < rounds/4 {
		t.Errorf("only %d of %d files were refused: the damage misses its mark", refused, rounds)
	}
}

func TestDamageWhileOpen(t *testing.T) {
	t.Run("truncated", func(t *testing.T) {
		for name, use := range map[string]func(*Store) error{
			"Load":   func(s *Store) error { _, err := s.Load(); return err },
			"Commit": func(s *Store) error { return s.Commit(wanted(1)) },
		} {
			dir := dirWith(t, soundFile(t))
			s := openIn(t, dir)
			succeed(t, os.Truncate(s.path, 0))
			same(t, name+" is ErrDamaged", errors.Is(use(s), ErrDamaged), true)
			wantError(t, s.Commit(wanted(1)), "while in use")
			succeed(t, s.Close())
			wantDamaged(t, dir, "it is empty")
		}
	})
	t.Run("removed", func(t *testing.T) {
		s := openIn(t, t.TempDir())
		succeed(t, os.Remove(s.path))
		wantError(t, s.Commit(deleting("r", noon, 0, 1)), "removed or replaced", "restart")
	})
	t.Run("overwritten", func(t *testing.T) {
		sound := soundFile(t)
		s := openIn(t, dirWith(t, sound))
		file := must(os.OpenFile(s.path, os.O_WRONLY, 0))
		must(file.Write(bytes.ReplaceAll(sound, []byte("000000000042"), []byte("000000000043"))))
		succeed(t, file.Close())
		_, err := s.Check()
		wantError(t, err, "checksum")
		_, err = s.Load()
		wantError(t, err, "checksum")
	})
}
