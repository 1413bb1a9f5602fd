package store

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"unwind/engine/model"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	if strings.Contains(err.Error(), "\n") {
		t.Errorf("the error has several lines: %q", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func namesIn(dir string) (names []string) {
	for _, file := range must(os.ReadDir(dir)) {
		names = append(names, file.Name())
	}
	return names
}

func TestOpenCreatesAPrivateEmptyStore(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "var", "unwind")
	s := openIn(t, dir)
	same(t, "inventory", must(s.Load()), model.NewInventory())
	same(t, "directory mode", must(os.Stat(dir)).Mode().Perm(), 0o700)
	same(t, "file mode", must(os.Stat(s.path)).Mode().Perm(), 0o600)
	same(t, "files", namesIn(dir), []string{FileName})
}

func TestOpenIgnoresAHalfBuiltFile(t *testing.T) {
	dir := t.TempDir()
	for _, situation := range []string{"creation", "compaction"} {
		succeed(t, os.WriteFile(filepath.Join(dir, FileName+draftSuffix), []byte("half"), 0o600))
		succeed(t, openIn(t, dir).Close())
		same(t, "files after an interrupted "+situation, namesIn(dir), []string{FileName})
	}
}

func TestOneWriterOrManyReaders(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	locked := func(_ *Store, err error) {
		t.Helper()
		wantError(t, err, dir, "another unwind")
		same(t, "is ErrLocked", errors.Is(err, ErrLocked), true)
	}
	writer := openIn(t, dir)
	locked(Open(dir))
	locked(OpenReadOnly(dir))
	succeed(t, writer.Close())

	first, second := must(OpenReadOnly(dir)), must(OpenReadOnly(dir))
	succeed(t, first.Close())
	locked(Open(dir))
	succeed(t, second.Close())
	openIn(t, dir)
}

func TestReadOnlyCreatesAndChangesNothing(t *testing.T) {
	dir := t.TempDir()
	for _, missing := range []string{dir, filepath.Join(dir, "absent")} {
		_, err := OpenReadOnly(missing)
		same(t, "is ErrNotExist", errors.Is(err, fs.ErrNotExist), true)
	}
	same(t, "files", namesIn(dir), nil)

	s := openIn(t, dir)
	succeed(t, s.Commit(wanted(3)))
	succeed(t, s.Close())
	before := fileBytes(dir)
	s = must(OpenReadOnly(dir))
	same(t, "inventory", must(s.Load()), inventoryOf(wanted(3)))
	wantError(t, s.Commit(wanted(4)), "reading only")
	must(s.Check())
	succeed(t, s.Close())
	same(t, "file unchanged", bytes.Equal(fileBytes(dir), before), true)
}

func TestCommitIsAllOrNothing(t *testing.T) {
	s := openIn(t, t.TempDir())
	c := wanted(3)
	c.Removals["a"] = &model.Removal{ID: "b"}
	wantError(t, s.Commit(c), "the record for a describes b")
	same(t, "inventory", must(s.Load()), model.NewInventory())
}

func TestEveryKindOfRecordCanBeDeleted(t *testing.T) {
	s := openIn(t, t.TempDir())
	set, unset := wanted(1), model.NewChanges()
	set.Apps["a"], set.Removals["r"], set.Clusters["prod"] = &model.AppRecord{ID: "a"}, &model.Removal{ID: "r"}, testCluster
	set.Pause = &model.Act{By: "root", At: noon}
	unset.Entries[entry(0).Ref], unset.Apps["a"], unset.Removals["r"], unset.Clusters["prod"], unset.Resume = nil, nil, nil, "", true
	succeed(t, s.Commit(set))
	same(t, "inventory", must(s.Load()), inventoryOf(set))
	succeed(t, s.Commit(unset))
	same(t, "inventory", must(s.Load()), model.NewInventory())
}

func TestAwkwardNamesStayApart(t *testing.T) {
	s := openIn(t, t.TempDir())
	long := strings.Repeat("x", 100_000)
	c := model.NewChanges()
	for _, place := range [][2]string{{"a", "b/c"}, {"a/b", "c"}, {"a\x00", "b"}, {"a", "\x00b"}, {"", long + "1"}, {"", long + "2"}} {
		ref := model.Ref{GroupKind: model.KindSecret, Namespace: place[0], Name: place[1]}
		c.Entries[ref] = &model.Entry{Ref: ref}
	}
	succeed(t, s.Commit(c))
	same(t, "entries", len(must(s.Load()).Entries), len(c.Entries))
}

func TestNothingNewCostsNoWrite(t *testing.T) {
	dir := t.TempDir()
	s := openIn(t, dir)
	repeat := func() {
		succeed(t, s.Commit(wanted(2)))
		succeed(t, s.SetNote("sent", []byte("yes")))
		succeed(t, s.SaveReport(model.Report{Mode: "observe"}))
	}
	succeed(t, s.Commit(deleting("r", noon, 5, 6)))
	repeat()
	before := fileBytes(dir)
	repeat()
	succeed(t, s.Commit(model.NewChanges()))
	succeed(t, s.Expire(noon, noon))
	succeed(t, s.Close())
	openIn(t, dir)
	same(t, "file unchanged", bytes.Equal(fileBytes(dir), before), true)
}

func TestJournalIsByTimeAndThenByArrival(t *testing.T) {
	s := openIn(t, t.TempDir())
	later := noon.Add(time.Nanosecond)
	events := []model.Event{{Detail: "no time"}, {Time: noon, Detail: "z"}, {Time: noon, Detail: "a"}, {Time: later}}
	succeed(t, s.Commit(&model.Changes{Journal: []model.Event{events[3], events[1]}}))
	succeed(t, s.Commit(&model.Changes{Journal: []model.Event{events[2], events[0]}}))
	same(t, "all", must(s.Journal(time.Time{})), events)
	same(t, "since noon", must(s.Journal(noon)), events[1:])
	same(t, "since later", must(s.Journal(later)), events[3:])
	same(t, "since the far future", must(s.Journal(noon.AddDate(1000, 0, 0))), nil)
}

func TestCopiesAreTheLatestOfEachIncarnation(t *testing.T) {
	s := openIn(t, t.TempDir())
	first := deleting("r", noon, 8, 12).Copies
	retried, reborn := first[0], first[1]
	retried.At, retried.Body = noon.Add(time.Minute), []byte("\n\x00\xff sealed\n")
	reborn.UID = "another"
	succeed(t, s.Commit(&model.Changes{Copies: first}))
	succeed(t, s.Commit(&model.Changes{Copies: []model.Copy{retried, reborn}}))
	succeed(t, s.Commit(deleting("r2", noon, 0, 2)))
	same(t, "copies", must(s.Copies("r")), append(first[1:], reborn, retried))
	same(t, "copies of an unknown removal", must(s.Copies("q")), nil)
}

func TestReportAndNotes(t *testing.T) {
	s := openIn(t, t.TempDir())
	if _, found, err := s.Report(); found || err != nil {
		t.Fatalf("a new store has a report: %v, %v", found, err)
	}
	report := model.Report{Time: noon, Mode: "enforce", Items: []model.Item{{Name: "web", Action: model.Hold}}}
	succeed(t, s.SaveReport(report))
	got, found, err := s.Report()
	succeed(t, err)
	same(t, "found", found, true)
	same(t, "report", got, report)

	for _, value := range [][]byte{nil, []byte("one"), []byte("two"), nil} {
		succeed(t, s.SetNote("alerts", value))
		same(t, "note", must(s.Note("alerts")), value)
	}
}

func TestExpireDropsWhatIsOldAndShrinksTheFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := openIn(t, dir)
	old, recent := deleting("old", noon, 0, 3000), deleting("recent", noon.Add(time.Hour), 3000, 3010)
	succeed(t, s.Commit(old))
	succeed(t, s.Commit(recent))
	before := len(fileBytes(dir))

	succeed(t, s.Expire(noon.Add(time.Hour), noon))
	same(t, "old copies", len(must(s.Copies("old"))), 0)
	same(t, "journal records", len(must(s.Journal(time.Time{}))), 3010)
	succeed(t, s.Expire(noon, noon.Add(time.Hour)))
	if after := len(fileBytes(dir)); after > before*2/3 {
		t.Errorf("the file went from %d to %d bytes", before, after)
	}
	if _, err := Open(dir); !errors.Is(err, ErrLocked) {
		t.Errorf("opening the compacted store a second time: %v", err)
	}

	last := deleting("last", noon.Add(time.Hour), 3010, 3011)
	succeed(t, s.Commit(last))
	succeed(t, s.Close())
	s = openIn(t, dir)
	same(t, "objects", len(must(s.Load()).Entries), 3011)
	same(t, "journal", must(s.Journal(time.Time{})), append(recent.Journal, last.Journal...))
	same(t, "copies", must(s.Copies("recent")), recent.Copies)
	same(t, "files", namesIn(dir), []string{FileName})
}

func TestAStalledBackupHoldsNothingUpAndStaysConsistent(t *testing.T) {
	s := openIn(t, t.TempDir())
	c := deleting("r", noon, 0, 500)
	succeed(t, s.Commit(c))
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(s.Backup(writer)) }()
	start := make([]byte, 1)
	must(reader.Read(start))

	original := s.file
	succeed(t, s.Commit(deleting("more", noon, 500, 2000)))
	succeed(t, s.Expire(noon.Add(time.Hour), noon.Add(time.Hour)))
	same(t, "compacted", s.file != original, true)

	dir := dirWith(t, slices.Concat(start, must(io.ReadAll(reader))))
	succeed(t, os.Chmod(filepath.Join(dir, FileName), 0o644))
	restored := openIn(t, dir)
	same(t, "inventory", must(restored.Load()), inventoryOf(c))
	same(t, "copies", must(restored.Copies("r")), c.Copies)
	same(t, "file mode", must(os.Stat(restored.path)).Mode().Perm(), 0o600)
	if summary := must(restored.Check()); !strings.Contains(summary, "500 objects") || !strings.Contains(summary, "500 copies") {
		t.Errorf("summary: %s", summary)
	}
}

func TestConcurrentUse(t *testing.T) {
	s := openIn(t, t.TempDir())
	var group sync.WaitGroup
	for _, use := range []func(round int) error{
		func(round int) error { return s.Commit(deleting("a", noon, round*200, round*200+200)) },
		func(round int) error { return s.Commit(deleting("b", noon, 2000+round, 2001+round)) },
		func(int) error { return s.Expire(noon.Add(time.Hour), noon) },
		func(int) error { _, err := s.Load(); return err },
		func(int) error { _, err := s.Copies("a"); return err },
		func(int) error { _, err := s.Check(); return err },
		func(int) error { return s.Backup(io.Discard) },
	} {
		group.Go(func() {
			for round := range 6 {
				if err := use(round); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	same(t, "objects", len(must(s.Load()).Entries), 1206)
	succeed(t, s.Close())
	_, err := s.Load()
	same(t, "Load after Close is ErrClosed", errors.Is(err, fs.ErrClosed), true)
	same(t, "Commit after Close is ErrClosed", errors.Is(s.Commit(wanted(1)), fs.ErrClosed), true)
}
