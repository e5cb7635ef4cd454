package main

import (
	"context"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// app is one run of the program: its surroundings, and the flags that all commands share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	interactive    bool // whether stdin is a terminal

	connection connection
	json       bool

	started bool // whether the command line was accepted
	printed bool // whether stdout has a result
}

func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.inspectCommand(),
		a.invalidateCommand(),
		a.clearFloorsCommand(),
		a.doctorCommand(),
		a.statsCommand(),
		a.relayCommand(),
		a.outboxCommand(),
		a.scriptsCommand(),
		a.demoCommand(),
	}
}

const rootHelp = `Inspect, invalidate and check a fencecache namespace.

Give it the settings of your pods:

  FENCECACHE_URL         redis://[user:password@]host[:port][/db], or rediss://
  FENCECACHE_NAMESPACE   as in Config.Namespace
  FENCECACHE_SECRET      as in Config.Secret, or use --secret-file

A flag that names a variable falls back on it. No flag takes a secret, because
other users of the machine can read a command line.

` + exitHelp

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use: "fencecache", Short: "Operate a fencecache namespace", Long: rootHelp,
		Version: version(), SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			// Cobra checks these after this hook, which would make them failures instead of misuse.
			if err := cmd.ValidateRequiredFlags(); err != nil {
				return err
			}
			err := cmd.ValidateFlagGroups()
			a.started = err == nil
			return err
		},
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON")
	a.connection.register(root, a.getenv)
	root.AddCommand(a.commands()...)
	return root
}

// run returns the exit code.
func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		err = &exitError{exitInterrupted, fmt.Errorf("interrupted: %w", err)}
	case !a.started:
		err = usagef("%w\nSee '%s --help'.", err, cmd.CommandPath())
	}
	return a.fail(err)
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
