package main

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

// A report prints each row as it ends, and the summary and the files after the last.
type report struct {
	*options
	out     io.Writer
	results []*result
}

// A style renders a table as plain text or as Markdown.
type style func(table.Writer) string

var (
	plainText style = table.Writer.Render
	markdown  style = table.Writer.RenderMarkdown
)

func newTable(header ...any) table.Writer {
	t := table.NewWriter()
	t.Style().Format.Header = text.FormatDefault
	t.Style().Options.DrawBorder, t.Style().Options.SeparateColumns = false, false
	t.SuppressTrailingSpaces()
	t.AppendHeader(header)
	return t
}

func listRows(out io.Writer, rows []row) {
	t := newTable("row", "workload")
	for _, r := range rows {
		t.AppendRow(table.Row{r.name, r.about})
	}
	fmt.Fprintln(out, t.Render())
}

func (r *report) add(res *result) {
	if len(r.results) == 0 {
		r.printMethod(r.out)
	}
	r.results = append(r.results, res)
	printResult(r.out, res, plainText)
}

func (r *report) finish() error {
	if len(r.results) == 0 {
		return nil
	}
	if len(r.results) > 1 {
		r.printSummary(r.out, plainText)
	}
	return errors.Join(
		writeFile(r.markdown, func(w io.Writer) error {
			r.printMethod(w)
			r.printSummary(w, markdown)
			for _, res := range r.results {
				printResult(w, res, markdown)
			}
			return nil
		}),
		writeFile(r.svg, func(w io.Writer) error { return drawChart(w, r.results) }),
	)
}

func (r *report) printMethod(w io.Writer) {
	fmt.Fprintf(w, "%s on %s/%s, GOMAXPROCS %d. Rounds: %d, duration: %v, scale: %v, peer codec: %s.\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), r.rounds, r.duration, r.scale, r.peerCodec)
	if build, ok := debug.ReadBuildInfo(); ok {
		var versions []string
		for _, dep := range build.Deps {
			if strings.Contains(dep.Path, "redis/") && !strings.Contains(dep.Path, "miniredis") {
				versions = append(versions, strings.TrimPrefix(dep.Path, "github.com/")+" "+dep.Version)
			}
		}
		fmt.Fprintf(w, "Peers: %s.\n", strings.Join(versions, ", "))
	}
	fmt.Fprintln(w, "Figures are medians of the rounds; old reads, loads and errors are sums. Plain rueidis is the floor, not a peer.")
}

func printResult(w io.Writer, res *result, render style) {
	fmt.Fprintf(w, "\n## %s\n\n%s (%s)\n\n", res.name, res.about, res.server)
	if res.skipped != "" {
		fmt.Fprintf(w, "Skipped: %s.\n", res.skipped)
		return
	}
	fmt.Fprintf(w, "%s\n\n", render(figureTable(res)))
	for _, l := range res.lines {
		for _, fault := range l.faults {
			fmt.Fprintf(w, "- INVALID, %s: %s\n", l.name, fault)
		}
	}
	for _, v := range res.verdicts() {
		fmt.Fprintf(w, "- %s: %s", v.what, v.measured)
		if v.bound.holds != nil {
			fmt.Fprintf(w, "; target %s", v.bound.words)
		}
		fmt.Fprintln(w, strings.TrimSuffix(": "+v.status(), ": "))
	}
}

func figureTable(res *result) table.Writer {
	headline := columns[res.headline]
	header := []any{"", headline.title, "range"}
	var others []metric
	for m := range metricCount {
		// Throughput and time per operation say the same, so only a headline shows either.
		if m != res.headline && m != throughput && m != timePerOp && slices.ContainsFunc(res.lines, func(l *line) bool { return l.has(m) }) {
			others, header = append(others, m), append(header, columns[m].title)
		}
	}
	t := newTable(header...)
	for _, l := range res.lines {
		rounds := l.rounds[res.headline]
		spread := "one round"
		if len(rounds) > 1 {
			spread = headline.format(slices.Min(rounds)) + " to " + headline.format(slices.Max(rounds))
		}
		cells := table.Row{l.name, headline.format(l.value(res.headline)), spread}
		for _, m := range others {
			cell := ""
			if l.has(m) {
				cell = columns[m].format(l.value(m))
			}
			cells = append(cells, cell)
		}
		t.AppendRow(cells)
	}
	return t
}

func (r *report) printSummary(w io.Writer, render style) {
	t := newTable("row", "figure", "measured", "target", "")
	for _, res := range r.results {
		for _, v := range res.verdicts() {
			t.AppendRow(table.Row{res.name, v.what, v.measured, v.bound.words, v.status()})
		}
	}
	fmt.Fprintf(w, "\n## Summary\n\n%s\n", render(t))
}
