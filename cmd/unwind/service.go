package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"unwind/engine"
	"unwind/engine/config"
	"unwind/engine/status"
)

// need is what a command needs of an engine, if it has to open one.
type need struct {
	use engine.Use
	// configless commands work on a bare kubeconfig.
	configless bool
	// doing is shown while the command is slow.
	doing string
}

// withService calls use with the daemon if one answers, and else with an engine of its own.
func (c *cli) withService(cmd *cobra.Command, n need, use func(context.Context, engine.Service) error) (err error) {
	if c.cfg == nil {
		if err := c.load(cmd); err != nil {
			return err
		}
	}
	ctx := cmd.Context()
	c.progress.Start(n.doing)
	// A daemon has its own clusters and mode, so these flags must not reach one.
	stateless := c.namesCluster(cmd) || cmd.Flags().Changed("mode")
	if !stateless {
		daemon, err := status.Dial(ctx, c.cfg.Socket)
		if err == nil {
			return use(ctx, daemon)
		}
		if !errors.Is(err, status.ErrNoDaemon) {
			return err
		}
		stateless = c.cfg.File == "" && c.cfg.StateDir == config.DefaultStateDir
		if stateless && !n.configless {
			return fmt.Errorf("%w, and there is no config; name one with --config, or make one with `unwind init`", err)
		}
	}
	own, err := c.backend.open(ctx, c.cfg, engine.Options{Use: n.use, NoState: stateless, Log: c.log, Progress: c.progress.Set})
	if c.backend.locked(err) {
		return fmt.Errorf("%w; nothing answers on %s, so wait for that process or give its socket with --socket", err, c.cfg.Socket)
	} else if err != nil {
		return err
	}
	defer func() { err = closeAfter(err, own.Close()) }()
	return use(ctx, own)
}

// closeAfter lets a failure to close outrank a mere exit code, and nothing else.
func closeAfter(err, closeErr error) error {
	if code := exitCode(0); closeErr != nil && (err == nil || errors.As(err, &code)) {
		return closeErr
	}
	return err
}

// daemon is for commands that mean nothing without one.
func (c *cli) daemon(cmd *cobra.Command) (*status.Client, error) {
	if err := c.load(cmd); err != nil {
		return nil, err
	}
	daemon, err := status.Dial(cmd.Context(), c.cfg.Socket)
	if errors.Is(err, status.ErrNoDaemon) {
		return nil, fmt.Errorf("%w; start `unwind run`, or give its socket with --config or --socket", err)
	}
	return daemon, err
}
