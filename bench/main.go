// Command bench measures fencecache beside other Redis caches for Go.
//
// A row is one workload. Its entrants take turns on the same server for several
// rounds, and the report gives their medians. Run it with -list for the rows
// and -help for the flags. A missed target is only reported; a wrong value, an
// error or a bypassed cache also makes the exit status 1.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
)

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	opts, err := parseOptions(args)
	if err != nil {
		return err
	}
	rows, err := opts.choose(allRows(opts))
	if err != nil {
		return err
	}
	if opts.list {
		listRows(out, rows)
		return nil
	}
	r := &runner{options: opts, profiler: newProfiler(opts.cpuProfile, opts.memProfile)}
	defer r.close()

	report := &report{out: out, options: opts}
	var failures []error
	for _, row := range rows {
		res, err := r.runRow(row)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", row.name, err))
			break
		}
		report.add(res)
		if res.faulty() {
			failures = append(failures, fmt.Errorf("%s: the figures are invalid", row.name))
		}
	}
	return errors.Join(append(failures, report.finish(), r.profiler.write())...)
}
