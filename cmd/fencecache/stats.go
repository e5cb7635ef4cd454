package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
)

type usageReport struct {
	Namespace string          `json:"namespace"`
	Usage     []inspect.Usage `json:"usage"`
	// Unscanned lists the primaries that the figures leave out.
	Unscanned []string `json:"unscanned,omitempty"`
}

func (a *app) statsCommand() *cobra.Command {
	var pause time.Duration
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Count entries and memory by region and node",
		Long: `Count the namespace's entries and memory by region and node. It scans one
primary at a time, a few hundred keys at once, and changes nothing.

It needs no secret, but an account with +scan, and +memory|usage for the memory.
Entries include placeholders, and invalidated entries that have yet to expire.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.stats(cmd.Context(), pause) },
	}
	cmd.Flags().DurationVar(&pause, "pause", 5*time.Millisecond, "rest between two steps of the scan")
	return cmd
}

func (a *app) stats(ctx context.Context, pause time.Duration) error {
	if pause < 0 {
		return usagef("--pause is negative")
	}
	cfg, err := a.connection.place()
	if err != nil {
		return err
	}
	s, err := openSession(ctx, cfg)
	if err != nil {
		return err
	}
	defer s.Close()

	report := usageReport{Namespace: cfg.Namespace, Usage: []inspect.Usage{}}
	var errs []error
	for _, node := range s.Pool.Nodes() {
		usage, err := s.Usage(ctx, node.Addr, pause)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case inspect.Denied(err):
			return errors.New("stats needs SCAN, which this account lacks and the pods do not need; use an account that also has +scan +memory|usage")
		case err != nil:
			errs, report.Unscanned = append(errs, err), append(report.Unscanned, node.Addr)
		}
		report.Usage = append(report.Usage, usage...)
	}
	slices.SortFunc(report.Usage, inspect.Usage.Compare)
	if slices.ContainsFunc(report.Usage, func(u inspect.Usage) bool { return u.Bytes == nil }) {
		a.notef("Note: memory is not shown, because the account lacks +memory|usage or the server has no such command.")
	}
	if err := a.print(report, report.write); err != nil {
		return err
	}
	if len(errs) > 0 {
		return fmt.Errorf("the figures leave out %s: %w", count(len(errs), "node"), redisError(errors.Join(errs...)))
	}
	return nil
}

func (r usageReport) write(w io.Writer) {
	if len(r.Usage) == 0 {
		fmt.Fprintf(w, "Found no keys of namespace %s.\n", r.Namespace)
		return
	}
	fmt.Fprintln(w, "REGION\tVERSION\tNODE\tENTRIES\tGENERATIONS\tMEMORY")
	total := inspect.Usage{Region: "Total", Bytes: new(int64)}
	for _, u := range r.Usage {
		writeUsage(w, u)
		total.Entries += u.Entries
		total.Generations += u.Generations
		if u.Bytes == nil || total.Bytes == nil {
			total.Bytes = nil
		} else {
			*total.Bytes += *u.Bytes
		}
	}
	if len(r.Usage) > 1 {
		writeUsage(w, total)
	}
}

func writeUsage(w io.Writer, u inspect.Usage) {
	memory := "-"
	if u.Bytes != nil {
		memory = humanize.IBytes(uint64(*u.Bytes))
	}
	fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", u.Region, u.KeyVersion, u.Node, humanize.Comma(int64(u.Entries)), humanize.Comma(int64(u.Generations)), memory)
}
