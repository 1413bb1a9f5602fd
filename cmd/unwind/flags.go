package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"unwind/engine/config"
	"unwind/engine/model"
	"unwind/internal/show"
)

const (
	formatText     = "text"
	formatJSON     = "json"
	formatMarkdown = "markdown"
	formatDOT      = "dot"
)

// choice is a flag that takes only known words.
type choice struct {
	allowed []string
	set     func(word string)
	initial string
	many    bool
}

func (c choice) String() string { return c.initial }
func (choice) Type() string     { return "string" }

func (c choice) Set(value string) error {
	words := []string{value}
	if c.many {
		words = strings.Split(value, ",")
	}
	for _, word := range words {
		if !slices.Contains(c.allowed, word) {
			return fmt.Errorf("write %s", either(c.allowed))
		}
		c.set(word)
	}
	return nil
}

func either(words []string) string {
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

func choiceFlag(cmd *cobra.Command, name, short, usage string, c choice) {
	cmd.Flags().VarP(c, name, short, usage+": "+either(c.allowed))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.allowed, cobra.ShellCompDirectiveNoFileComp)))
}

func (c *cli) outputFlag(cmd *cobra.Command, further ...string) {
	c.output = formatText
	choiceFlag(cmd, "output", "o", "the `FORMAT`", choice{
		allowed: append([]string{formatText, formatJSON}, further...), initial: formatText, set: func(word string) { c.output = word },
	})
}

func (c *cli) filterFlags(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&c.filter.Apps, "app", nil, "show only these `APPS`")
	cmd.Flags().StringSliceVar(&c.filter.Clusters, "cluster", nil, "show only these `CLUSTERS`")
	choiceFlag(cmd, "action", "", "show only these `ACTIONS`", choice{
		allowed: show.Actions(), many: true, set: func(word string) { c.filter.Actions = append(c.filter.Actions, word) },
	})
}

// clusterFlags let a command work with no config.
func (c *cli) clusterFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.kubeconfig, "kubeconfig", "", "use the cluster of this `FILE`, and no daemon or state")
	cmd.Flags().StringVar(&c.context, "context", "", "use this kubeconfig `CONTEXT`, and no daemon or state")
	cmd.Flags().String("argocd-namespace", "", "look for Argo CD in this `NAMESPACE`, and use no daemon or state")
}

func (c *cli) namesCluster(cmd *cobra.Command) bool {
	return cmd.Flags().Changed("kubeconfig") || cmd.Flags().Changed("context") || cmd.Flags().Changed("argocd-namespace")
}

func (c *cli) pointAtCluster(cfg *config.Config) (err error) {
	first := &cfg.Clusters[0]
	if c.kubeconfig != "" {
		first.Context = ""
		first.Kubeconfig, err = filepath.Abs(c.kubeconfig)
	}
	if c.context != "" {
		first.Context = c.context
	}
	return err
}

func modeFlag(cmd *cobra.Command) {
	cmd.Flags().String("mode", "", "the `MODE`, in place of the config's: observe or enforce")
}

// scope says where the objects named on a command line are.
type scope struct{ namespace, cluster string }

func (s *scope) flags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.namespace, "namespace", "n", "", "the object's `NAMESPACE`, where its name is not unique")
	cmd.Flags().StringVar(&s.cluster, "cluster", "", "the object's `CLUSTER`, where its name is not unique")
}

func (s *scope) selectors(args []string) ([]model.Selector, error) {
	if len(args) == 0 && *s != (scope{}) {
		return nil, errors.New("--namespace and --cluster say where a KIND/NAME is, and do not narrow an ID; name the objects too")
	}
	var selectors []model.Selector
	for _, arg := range args {
		kind, name, _ := strings.Cut(arg, "/")
		if kind == "" || name == "" || strings.Contains(name, "/") {
			return nil, fmt.Errorf("%q is not KIND/NAME; write it as in deployment/web -n shop, or app/shop", arg)
		}
		selectors = append(selectors, model.Selector{Kind: kind, Name: name, Namespace: s.namespace, Cluster: s.cluster})
	}
	return selectors, nil
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

const anyNumber = -1

// arguments accepts from least to most arguments, none of them empty.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		usage := strings.TrimSuffix(cmd.UseLine(), " [flags]")
		switch {
		case len(args) < least || slices.Contains(args, ""):
			return fmt.Errorf("an argument is missing; usage: %s", usage)
		case most != anyNumber && len(args) > most:
			return fmt.Errorf("unexpected argument %q; usage: %s", args[most], usage)
		}
		return nil
	}
}

func subcommandsOnly(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %q?", args[0], similar[0])
	}
	return usageError(cmd, fmt.Errorf("unknown command %q", args[0]))
}

// answer writes a value as JSON, or as text by the given method of show.Printer.
func answer[T any](c *cli, value T, text func(show.Printer, T) error) error {
	c.progress.Stop()
	if c.output == formatJSON {
		return show.JSON(c.stdout, value)
	}
	return text(show.NewPrinter(c.stdout), value)
}
