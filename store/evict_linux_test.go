package store

import (
	"os"
	"regexp"
	"strconv"
	"testing"
)

func TestLoadLeavesTheFileOutOfMemory(t *testing.T) {
	s := openIn(t, t.TempDir())
	succeed(t, s.Commit(wanted(5000)))
	must(s.Load())
	mapping := regexp.MustCompile(regexp.QuoteMeta(s.path) + `\n(?s:.*?)Rss: +(\d+) kB`).FindSubmatch(must(os.ReadFile("/proc/self/smaps")))
	if mapping == nil {
		t.Fatal("the file is not mapped")
	}
	if resident := must(strconv.Atoi(string(mapping[1]))); resident > 256 {
		t.Errorf("%d kB of the file are resident", resident)
	}
}
