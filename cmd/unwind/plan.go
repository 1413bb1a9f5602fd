package main

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"unwind/engine"
	"unwind/engine/config"
	"unwind/engine/model"
	"unwind/internal/show"
)

type planFlags struct {
	model.PlanRequest
	from, repo, path string
	exitCode         bool
}

func (c *cli) planCommand() *cobra.Command {
	var f planFlags
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what would go, in order and why",
		Long: `Show what would go, in order and why. It reads Git and the clusters now, and
changes nothing.

--rev previews a branch or commit. With --from as well, it compares the two
revisions from Git alone, with no cluster or state, and lists what it could not
check; --repo and --path then stand in for a config.

It exits 0, or 1 if the plan has errors. With --exit-code, 0 means that nothing
would be deleted, 2 that something would, and 3 that something would be held.`,
		Example: `unwind plan
unwind plan --rev remove-shop -o markdown --exit-code
unwind plan --repo . --path apps --from origin/main --rev HEAD`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return c.plan(cmd, f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.Rev, "rev", "", "preview this `REVISION` in place of the configured one")
	flags.StringVar(&f.from, "from", "", "compare --rev with this `REVISION`, from Git alone")
	flags.StringVar(&f.Source, "source", "", "the `SOURCE` that --rev is for (default the first)")
	flags.StringVar(&f.repo, "repo", "", "with --from: the root app's repository, as a `URL` or a path, in place of the config's sources")
	flags.StringVar(&f.path, "path", "", "with --repo: the root app's `DIR` in it (default .)")
	flags.BoolVar(&f.exitCode, "exit-code", false, "exit 2 if anything would be deleted, and 3 if anything would be held")
	c.outputFlag(cmd, formatMarkdown, formatDOT)
	c.filterFlags(cmd)
	return cmd
}

func (f planFlags) check(cmd *cobra.Command) error {
	// An unset variable in a CI job must not turn a preview into a plan of the main branch.
	for _, name := range []string{"rev", "from"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return errors.New("--" + name + " is empty; give a branch, tag or commit")
		}
	}
	switch {
	case f.Rev == "" && f.from != "":
		return errors.New("--from needs --rev, the revision to compare it with")
	case f.Rev == "" && f.Source != "":
		return errors.New("--source says which source --rev is for, so it needs --rev")
	case f.repo != "" && f.from == "":
		return errors.New("--repo needs --from and --rev")
	case f.path != "" && f.repo == "":
		return errors.New("--path needs --repo")
	}
	return nil
}

func (c *cli) plan(cmd *cobra.Command, f planFlags) error {
	if err := f.check(cmd); err != nil {
		return err
	}
	if f.from != "" {
		return c.compare(cmd, f)
	}
	return c.withService(cmd, need{use: engine.ToRead, doing: "Planning"}, func(ctx context.Context, s engine.Service) error {
		report, err := s.Plan(ctx, f.PlanRequest)
		if err != nil {
			return err
		}
		return c.showPlan(report, f.exitCode)
	})
}

func (c *cli) compare(cmd *cobra.Command, f planFlags) error {
	if err := c.load(cmd); err != nil {
		return err
	}
	if f.repo != "" {
		source, err := c.cfg.LocalSource(f.repo, f.path)
		if err != nil {
			return err
		}
		c.cfg.Sources = []config.Source{source}
	}
	if len(c.cfg.Sources) == 0 {
		return errors.New("there is no source to compare; give --repo and --path, or a --config that has one")
	}
	c.progress.Start("Comparing " + f.from + " with " + f.Rev)
	report, err := c.backend.compare(cmd.Context(), c.cfg, f.from, f.Rev, f.Source)
	if err != nil {
		return err
	}
	if f.repo != "" && filepath.IsAbs(model.RepoKey(c.cfg.Sources[0].Sources[0].RepoURL)) {
		report.Unchecked = append(slices.Clip(report.Unchecked),
			"changes inside child apps that name this repository by a URL; give that URL as --repo to include them")
	}
	return c.showPlan(report, f.exitCode)
}

func (c *cli) showPlan(report model.Report, withExitCode bool) (err error) {
	c.progress.Stop()
	switch report = c.filter.Report(report); c.output {
	case formatMarkdown:
		err = show.Markdown(c.stdout, report)
	case formatDOT:
		err = show.DOT(c.stdout, report)
	default:
		err = answer(c, report, show.Printer.Plan)
	}
	if err == nil {
		err = reportErrors(report)
	}
	has := func(actions ...model.Action) bool {
		return slices.ContainsFunc(report.Items, func(i model.Item) bool { return i.Outstanding() && slices.Contains(actions, i.Action) })
	}
	switch {
	case err != nil || !withExitCode:
		return err
	case has(model.Hold):
		return exitHeld
	case has(model.Delete, model.Wait, model.Stuck):
		return exitOutstanding
	}
	return nil
}
