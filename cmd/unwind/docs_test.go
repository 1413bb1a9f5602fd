package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"unwind/internal/golden"
)

func commands() *cobra.Command { return newCLI(backend{}, io.Discard, io.Discard).rootCommand() }

func flagTable(flags *pflag.FlagSet) string {
	var rows strings.Builder
	flags.VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		fmt.Fprintf(&rows, "| `%s` | %s |\n", name, usage)
	})
	if rows.Len() == 0 {
		return ""
	}
	return "\n| Flag | Meaning |\n|---|---|\n" + rows.String()
}

func TestReference(t *testing.T) {
	const path, mark = "../../docs/cli.md", "-update -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(page), mark)
	root := commands()
	text := prose + mark + "\n## Flags of every command\n" + flagTable(root.PersistentFlags())
	walk(root, func(cmd *cobra.Command) {
		if cmd.Hidden || cmd.HasSubCommands() {
			return
		}
		text += fmt.Sprintf("\n## %s\n\n`%s`\n\n%s\n%s\n```sh\n%s\n```\n",
			strings.TrimPrefix(cmd.CommandPath(), "unwind "), strings.TrimSuffix(cmd.UseLine(), " [flags]"), cmp.Or(cmd.Long, cmd.Short+"."),
			flagTable(cmd.LocalNonPersistentFlags()), strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n"))
	})
	golden.Check(t, path, text)
}

var invocation = regexp.MustCompile(`(?m)(?:^ +|&& |-- |<\()unwind ([a-z][^|>#)\n]*)`)

// parses checks each command line in text, and gives the commands that they run.
func parses(t *testing.T, text string) (paths string) {
	t.Helper()
	for _, match := range invocation.FindAllStringSubmatch(text, -1) {
		cmd, args, err := commands().Find(strings.Fields(match[1]))
		if err == nil {
			err = cmd.ParseFlags(args)
		}
		if err == nil {
			err = cmd.ValidateArgs(cmd.Flags().Args())
		}
		if err != nil {
			t.Errorf("unwind %s: %v", match[1], err)
		}
		paths += cmd.CommandPath() + "\n"
	}
	return paths
}

func TestEveryHelpHasAnExampleThatParses(t *testing.T) {
	s, _ := setup(t, "")
	walk(commands(), func(cmd *cobra.Command) {
		_, examples, _ := strings.Cut(s.want(t, 0, strings.TrimPrefix(cmd.CommandPath(), "unwind")+" --help").stdout, "Examples:\n")
		examples, _, _ = strings.Cut(examples, "\n\n")
		contains(t, parses(t, examples), cmd.CommandPath())
	})
	page, err := os.ReadFile("../../docs/pull-requests.md")
	if err != nil {
		t.Fatal(err)
	}
	contains(t, parses(t, string(page)), "unwind plan")
}

func TestManPagesAndCompletions(t *testing.T) {
	s, dir := setup(t, "")
	s.want(t, 0, "man "+dir)
	page, err := os.ReadFile(filepath.Join(dir, "unwind-plan.1"))
	if err != nil {
		t.Fatal(err)
	}
	contains(t, string(page), "exit-code")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		contains(t, s.want(t, 0, "completion "+shell).stdout, "__complete")
	}
	contains(t, s.want(t, 0, "__complete plan -o m").stdout, "markdown")
}
