package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fencecache/fencecache/cmd/fencecache/internal/doctor"
	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
)

type diagnosis struct {
	Faults   int              `json:"faults"`
	Warnings int              `json:"warnings"`
	Findings []doctor.Finding `json:"findings"`
}

func (a *app) doctorCommand() *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check Redis, the account and the secret",
		Long: `Check the topology, the server's version, the account's rights, the scripts,
client tracking, the eviction policy, the round trip and the secret, and give a
remedy for each finding. Run it with the pods' account, from where they run.

It writes only trial keys of its own, and removes them.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.doctor(cmd.Context(), strict) },
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "exit with 1 on a warning too")
	return cmd
}

func (a *app) doctor(ctx context.Context, strict bool) error {
	cfg, err := a.connection.config()
	if err != nil && !errors.Is(err, errNoSecret) {
		return err
	}
	s, err := inspect.Open(ctx, cfg)
	if err != nil {
		return err
	}
	defer s.Close()
	reachable := s.Reachable() == nil // a check that fails may open the breaker
	d := diagnosis{Findings: doctor.Run(ctx, s)}
	if err := ctx.Err(); err != nil {
		return err
	}
	code := exitFailed
	for i := range d.Findings {
		f := &d.Findings[i]
		f.Detail = a.redact(f.Detail)
		switch f.Status {
		case doctor.Warn:
			d.Warnings++
		case doctor.Fail:
			if d.Faults++; f.Check == "secret" {
				code = exitIdentity
			}
		}
	}
	if !reachable {
		code = exitUnreachable
	}
	if err := a.print(d, d.write); err != nil {
		return err
	}
	if d.Faults > 0 || strict && d.Warnings > 0 {
		return &exitError{code, fmt.Errorf("doctor found %s and %s", count(d.Faults, "fault"), count(d.Warnings, "warning"))}
	}
	return nil
}

func (d diagnosis) write(w io.Writer) {
	for _, f := range d.Findings {
		status := string(f.Status)
		if f.Status == doctor.Fail || f.Status == doctor.Warn {
			status = strings.ToUpper(status)
		}
		fmt.Fprintf(w, "%s\t%s\t%s", status, f.Check, f.Detail)
		if nodes := strings.Join(f.Nodes, ", "); !strings.Contains(f.Detail, nodes) {
			fmt.Fprintf(w, " (on %s)", nodes)
		}
		fmt.Fprintln(w)
		if f.Remedy != "" {
			fmt.Fprintf(w, "\t\t-> %s\n", f.Remedy)
		}
	}
}
