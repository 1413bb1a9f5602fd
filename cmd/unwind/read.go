package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"unwind/engine"
	"unwind/engine/config"
	"unwind/engine/model"
	"unwind/internal/show"
)

func (c *cli) statusCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the sources, the clusters and each removal's progress",
		Long: `Show the sources, the clusters and each removal's progress. With no daemon it
shows what the last run saw. It exits 0 whenever it could answer, whatever the
answer.

--watch follows a running daemon: redrawn in place on a terminal, as a line per
change elsewhere, and as a report per line with -o json.`,
		Example: `unwind status --watch
unwind status --action hold,stuck -o json`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if watch {
				return c.watch(cmd)
			}
			return c.withService(cmd, need{use: engine.ToRead, doing: "Reading the status"}, func(ctx context.Context, s engine.Service) error {
				report, err := s.Status(ctx)
				if err != nil {
					return err
				}
				return answer(c, c.filter.Report(report), show.Printer.Status)
			})
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing changes until interrupted")
	c.outputFlag(cmd)
	c.filterFlags(cmd)
	return cmd
}

func (c *cli) watch(cmd *cobra.Command) error {
	daemon, err := c.daemon(cmd)
	if err != nil {
		return err
	}
	display := show.NewWatch(c.stdout).Show
	if c.output == formatJSON {
		display = func(r model.Report) error { return show.JSONLine(c.stdout, r) }
	}
	err = daemon.Watch(cmd.Context(), func(r model.Report) error { return display(c.filter.Report(r)) })
	if cmd.Context().Err() != nil {
		return nil
	}
	if err == nil {
		complain(c.stderr, "the daemon has stopped")
	}
	return err
}

func (c *cli) whyCommand() *cobra.Command {
	var where scope
	cmd := &cobra.Command{
		Use:   "why KIND/NAME",
		Short: "Explain one object or app, down to the root cause",
		Long: `Explain one object or app: who declares it, which commit removed it, what
holds it up, down to the root cause, and what to run next.

KIND is a kind, a resource or a short name, with or without its group.`,
		Example: `unwind why deployment/web -n shop
unwind why app/shop`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			objects, err := where.selectors(args)
			if err != nil {
				return err
			}
			return c.withService(cmd, need{use: engine.ToRead, doing: "Looking at " + args[0]}, func(ctx context.Context, s engine.Service) error {
				explanation, err := s.Why(ctx, objects[0])
				if err != nil {
					return err
				}
				return answer(c, explanation, show.Printer.Why)
			})
		},
	}
	where.flags(cmd)
	c.outputFlag(cmd)
	return cmd
}

func (c *cli) historyCommand() *cobra.Command {
	var since string
	cmd := &cobra.Command{
		Use:   "history",
		Short: "List what was deleted, and who approved, paused or restored what",
		Example: `unwind history --since 7d
unwind history --app shop --since 2026-01-31 -o json`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			start, err := parseSince(since, time.Now())
			if err != nil {
				return err
			}
			return c.withService(cmd, need{use: engine.ToRead, doing: "Reading the journal"}, func(ctx context.Context, s engine.Service) error {
				history, err := s.History(ctx, start)
				if err != nil {
					return err
				}
				return answer(c, c.filter.History(history), show.Printer.History)
			})
		},
	}
	cmd.Flags().StringVar(&since, "since", "", "start at this `TIME`: an age (90m, 7d), a date, or an RFC 3339 time")
	c.outputFlag(cmd)
	c.filterFlags(cmd)
	return cmd
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, err := config.ParseDuration(text); err == nil {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("--since: %q is not a time; write one such as 90m, 7d, 2026-01-31 or 2026-01-31T12:00:00Z", text)
}

func (c *cli) orphansCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "orphans",
		Short: "List what former apps left behind",
		Long: `List the objects that Argo CD's tracking marks and no app has, by former app,
with their age and what they still hold. It only reads, and needs no config.
With sources configured it also finds the commit that removed each app.

An orphan is deleted only after "unwind approve ID". It exits 1 if part of a
cluster could not be searched.`,
		Example: `unwind orphans --kubeconfig ~/.kube/config --context prod
unwind orphans --config config.yaml -o json`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			n := need{use: engine.ToRead, configless: true, doing: "Looking for orphans"}
			return c.withService(cmd, n, func(ctx context.Context, s engine.Service) error {
				report, err := s.Orphans(ctx)
				if err != nil {
					return err
				}
				if err := answer(c, c.filter.Report(report), show.Printer.Orphans); err != nil {
					return err
				}
				return reportErrors(report)
			})
		},
	}
	c.clusterFlags(cmd)
	c.outputFlag(cmd)
	c.filterFlags(cmd)
	return cmd
}

func (c *cli) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the config, access to Git and clusters, and risks in Argo CD",
		Long: `Check the config, access to Git and the clusters, RBAC, and the ways in which
Argo CD could delete things past unwind's guards. It only reads, and needs no
config. It exits 1 if a finding is an error.`,
		Example: `unwind doctor --config config.yaml
unwind doctor --context prod`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.withService(cmd, need{use: engine.ToRead, configless: true, doing: "Checking"}, func(ctx context.Context, s engine.Service) error {
				diagnosis, err := s.Doctor(ctx)
				if err != nil {
					return err
				}
				if err := answer(c, diagnosis, show.Printer.Diagnosis); err != nil {
					return err
				}
				if slices.ContainsFunc(diagnosis.Findings, func(f model.Finding) bool { return f.Severity == model.SeverityError }) {
					return exitError
				}
				return nil
			})
		},
	}
	c.clusterFlags(cmd)
	c.outputFlag(cmd)
	return cmd
}
