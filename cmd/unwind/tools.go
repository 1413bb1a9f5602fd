package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"unwind/internal/show"
)

// version is stamped by a release build, with -ldflags "-X main.version=...".
var version string

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func (c *cli) versionCommand() *cobra.Command {
	type build struct {
		Version  string `json:"version"`
		Go       string `json:"go"`
		Platform string `json:"platform"`
	}
	cmd := &cobra.Command{
		Use: "version", Short: "Show the version", Example: "unwind version", Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return answer(c, build{buildVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}, func(p show.Printer, b build) error {
				_, err := fmt.Fprintf(p.To, "unwind %s (%s, %s)\n", b.Version, b.Go, b.Platform)
				return err
			})
		},
	}
	c.outputFlag(cmd)
	return cmd
}

func (c *cli) healthCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "health",
		Short: "Exit 0 if the daemon's loop is turning",
		Long: `Exit 0 if the daemon answers on its socket and its loop is turning, and 1 if not.
It is meant for exec probes. Git or a cluster being down does not make it fail.`,
		Example: "unwind health --socket /run/unwind/unwind.sock",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			daemon, err := c.daemon(cmd)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), 20*time.Second)
			defer cancel()
			if err := daemon.Health(ctx); err != nil {
				return err
			}
			_, err = fmt.Fprintln(c.stdout, "ok")
			return err
		},
	}
}

func completionCommand() *cobra.Command {
	shells := []string{"bash", "zsh", "fish", "powershell"}
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Write the completion script for " + either(shells),
		Example: `source <(unwind completion bash)
unwind completion fish > ~/.config/fish/completions/unwind.fish`,
		Args: arguments(1, 1), ValidArgs: shells,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root, out := cmd.Root(), cmd.OutOrStdout(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(out)
			}
			return fmt.Errorf("there is no completion for %q; write %s", args[0], either(shells))
		},
	}
}

func manCommand() *cobra.Command {
	return &cobra.Command{
		Use: "man DIR", Short: "Write the man pages", Example: "unwind man dist/man", Hidden: true, Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o755); err != nil {
				return err
			}
			return doc.GenManTree(cmd.Root(), &doc.GenManHeader{
				Section: "1", Source: "unwind " + strings.TrimPrefix(buildVersion(), "v"), Manual: "unwind manual",
			}, args[0])
		},
	}
}
