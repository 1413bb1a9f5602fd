package controlplane

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const childMarker = "UNWIND_TEST_BE_KILLED"

func TestNothingOutlivesAKilledTest(t *testing.T) {
	if os.Getenv(childMarker) != "" {
		plane := New(t)
		fmt.Println(plane.Dir, plane.URL, plane.etcdPort.url("https"))
		time.Sleep(patience)
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childMarker+"=1")
	output, err := child.StdoutPipe()
	check(err)
	check(child.Start())
	line, _ := bufio.NewReader(output).ReadString('\n')
	traces := strings.Fields(line)
	running := len(traces) == 3 && remaining(traces) == 3
	check(child.Process.Kill())
	_ = child.Wait()
	if !running {
		t.Fatalf("the control plane did not start: %s", line)
	}
	for deadline := time.Now().Add(patience); remaining(traces) > 0; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("some of %q are still there", traces)
		}
	}
}

// remaining counts the folders that exist and the URLs that are listened on.
func remaining(traces []string) (count int) {
	for _, trace := range traces {
		if address, isURL := strings.CutPrefix(trace, "https://"); !isURL {
			if _, err := os.Stat(trace); err == nil {
				count++
			}
		} else if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			count++
		}
	}
	return count
}
