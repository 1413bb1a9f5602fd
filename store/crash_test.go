package store

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"
)

const childDirVariable = "UNWIND_STORE_TEST_DIR"

// child runs the calling test again, in a process of its own, on dir.
func child(t *testing.T, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childDirVariable+"="+dir)
	return cmd
}

func TestKilledWhileCommittingAndCompacting(t *testing.T) {
	if dir := os.Getenv(childDirVariable); dir != "" {
		commitAndCompactForever(t, openIn(t, dir))
	}
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(5, 6))
	for range 12 {
		cmd := child(t, dir)
		lines := bufio.NewScanner(must(cmd.StdoutPipe()))
		succeed(t, cmd.Start())
		same(t, "the child reported a commit", lines.Scan(), true)
		acknowledged := must(strconv.Atoi(lines.Text()))
		time.Sleep(time.Duration(random.IntN(40_000)) * time.Microsecond)
		succeed(t, cmd.Process.Kill())
		for lines.Scan() {
			acknowledged = must(strconv.Atoi(lines.Text()))
		}
		_ = cmd.Wait()

		s := openIn(t, dir)
		objects := len(must(s.Load()).Entries)
		if objects != acknowledged && objects != acknowledged+1 {
			t.Fatalf("%d commits were acknowledged, and %d are there", acknowledged, objects)
		}
		same(t, "journal records", len(must(s.Journal(time.Time{}))), objects)
		succeed(t, s.Close())
	}
}

func commitAndCompactForever(t *testing.T, s *Store) {
	for n := len(must(s.Load()).Entries); ; n++ {
		c := deleting("r", noon, n, n+1)
		c.Copies[0].Body = make([]byte, 2*worthCompacting)
		succeed(t, s.Commit(c))
		fmt.Println(n + 1)
		succeed(t, s.Expire(noon.Add(time.Hour), noon))
	}
}

// A limit on file size stands in for the disk. It binds the whole process, hence the child.
func TestAFullDiskLosesNothing(t *testing.T) {
	dir := os.Getenv(childDirVariable)
	if dir == "" {
		if output, err := child(t, t.TempDir()).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	var unlimited syscall.Rlimit
	succeed(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	whileFull := func(limit uint64, write func() error) {
		t.Helper()
		succeed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: unlimited.Max}))
		err := write()
		succeed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &unlimited))
		wantError(t, err, FileName, syscall.EFBIG.Error())
	}

	whileFull(100, func() error { _, err := Open(dir); return err })
	same(t, "files after a failed creation", namesIn(dir), nil)

	s := openIn(t, dir)
	succeed(t, s.Commit(wanted(50)))
	large := deleting("r", noon, 0, 2000)
	for _, limit := range []uint64{uint64(len(fileBytes(dir))), 100} {
		whileFull(limit, func() error { return s.Commit(large) })
		whileFull(100, func() error { return s.Commit(deleting("r", noon, 0, 1)) })
		same(t, "inventory", must(s.Load()), inventoryOf(wanted(50)))
		must(s.Check())
	}

	succeed(t, s.Commit(large))
	succeed(t, s.update(func(b *batch) error {
		due, err := dueCopies(b.tx, makeStamp(noon.Add(time.Hour), 0))
		return errors.Join(err, b.apply(copiesBucket, due...))
	}))
	whileFull(100_000, func() error { return s.explain("compact", s.compact()) })
	same(t, "files after a failed compaction", namesIn(dir), []string{FileName})
	succeed(t, s.SetNote("still", []byte("writable")))
	succeed(t, s.Close())
	same(t, "objects", len(must(openIn(t, dir).Load()).Entries), 2000)
}
