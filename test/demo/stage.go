package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"
)

const indent = "    "

// stage prints the demo. It is also the harness's T, so a demo that goes wrong fails.
type stage struct {
	scenes   int
	cleanups []func()
	failed   bool
}

func (s *stage) scene(title string) {
	s.scenes++
	title = fmt.Sprintf("%d. %s", s.scenes, title)
	if term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "" {
		title = "\x1b[1m" + title + "\x1b[0m"
	}
	fmt.Printf("\n%s\n", title)
}

func (s *stage) command(line, output string) {
	for line := range strings.SplitSeq("$ "+line+"\n"+strings.TrimRight(output, "\n"), "\n") {
		fmt.Println(strings.TrimRight(indent+line, " "))
	}
}

func (s *stage) exit() {
	cleanups := s.cleanups
	s.cleanups = nil
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
	if s.failed {
		os.Exit(1)
	}
	os.Exit(0)
}

func (s *stage) Cleanup(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }
func (s *stage) Failed() bool           { return s.failed }
func (s *stage) Helper()                {}
func (s *stage) Fatal(args ...any)      { s.Fatalf("%s", fmt.Sprint(args...)) }

func (s *stage) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (s *stage) Errorf(format string, args ...any) {
	s.failed = true
	s.Logf(format, args...)
}

func (s *stage) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	s.exit()
}
