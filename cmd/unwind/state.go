package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"unwind/engine"
	"unwind/engine/status"
	"unwind/internal/show"
)

func (c *cli) stateCommand() *cobra.Command {
	state := &cobra.Command{
		Use: "state", Short: "Back up or check the store", Example: "unwind state check",
		SuggestionsMinimumDistance: 2, Args: subcommandsOnly,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return usageError(cmd, errors.New("say backup or check"))
		},
	}
	backup := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write a consistent copy of the store",
		Long: `Write a consistent copy of the store to FILE, with mode 0600, or to standard
output if FILE is "-". The daemon can keep running. FILE is replaced only once
the copy is whole.`,
		Example: `unwind state backup unwind-backup.db
kubectl exec -n argocd deploy/unwind -- unwind state backup - > unwind-backup.db`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.withService(cmd, need{use: engine.ToRead, doing: "Copying the store"}, func(ctx context.Context, s engine.Service) error {
				return c.backup(args[0], func(w io.Writer) error { return s.Backup(ctx, w) })
			})
		},
	}
	check := &cobra.Command{
		Use: "check", Short: "Verify the whole store", Example: "unwind state check --config config.yaml", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.withService(cmd, need{use: engine.ToRead, doing: "Checking the store"}, func(ctx context.Context, s engine.Service) error {
				message, err := s.CheckState(ctx)
				if err != nil {
					return err
				}
				return answer(c, status.Check{Message: message}, func(p show.Printer, check status.Check) error {
					_, err := fmt.Fprintln(p.To, show.Text(check.Message))
					return err
				})
			})
		},
	}
	c.outputFlag(check)
	state.AddCommand(backup, check)
	return state
}

func (c *cli) backup(path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(c.stdout)
	}
	if existing, err := os.Lstat(path); err == nil {
		if !existing.Mode().IsRegular() {
			return fmt.Errorf("%s is not a regular file; name one, or - for standard output", path)
		}
		if sameDirectory(filepath.Dir(path), c.cfg.StateDir) {
			return fmt.Errorf("%s is in the state directory and will not be replaced; name a file elsewhere", path)
		}
	}
	partial, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(partial.Name())
	if err := errors.Join(write(partial), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return err
	}
	c.progress.Stop()
	_, err = fmt.Fprintf(c.stdout, "Wrote %s.\n", show.Text(path))
	return err
}

func sameDirectory(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
