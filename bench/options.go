package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

type options struct {
	rows, skip             *regexp.Regexp
	libraries              []library
	list                   bool
	rounds                 int
	duration, churn        time.Duration
	scale                  float64
	peerCodec              string
	url                    string
	engine                 testserver.Engine
	commandTimeout         time.Duration
	cpuProfile, memProfile string
	markdown, svg          string
}

func parseOptions(args []string) (*options, error) {
	o := &options{libraries: libraries, peerCodec: "json", engine: testserver.Redis7}
	f := flag.NewFlagSet("bench", flag.ContinueOnError)
	f.Func("rows", "run the rows whose whole name matches this `regexp`; \"core\" is the first seven (default all)", pattern(&o.rows))
	f.Func("skip", "leave out the rows whose whole name matches this `regexp`", pattern(&o.skip))
	f.Func("libs", fmt.Sprintf("comma-separated `libraries` out of %v (default all)", libraries), o.setLibraries)
	f.BoolVar(&o.list, "list", false, "list the chosen rows and run nothing")
	f.IntVar(&o.rounds, "rounds", 3, "turns of each entrant")
	f.DurationVar(&o.duration, "duration", 150*time.Millisecond, "length of a timed turn; some rows take a multiple of it")
	f.Float64Var(&o.scale, "scale", 1, "factor on the number of keys, which sets the length of a turn that reads each key once")
	f.DurationVar(&o.churn, "churn", 0, "add the churn row, for this long, as in 10m; under 2m the near cache is still filling")
	f.Func("peer-codec", "`codec` of rueidisaside and plain rueidis: json or msgpack (default json)", oneOf(&o.peerCodec, "json", "msgpack"))
	f.StringVar(&o.url, "url", "", "use this server instead of starting one; only keys of this run are touched")
	f.Func("engine", "`server` to start: redis7, redis8 or valkey8 (default redis7)", oneOf(&o.engine, testserver.Redis7, testserver.Redis8, testserver.Valkey8))
	f.DurationVar(&o.commandTimeout, "command-timeout", 0, "fencecache's CommandTimeout, for a slow or distant server (default the library's)")
	f.Func("cpuprofile", "write a CPU profile of the measured stretches to this `file`", output(&o.cpuProfile))
	f.Func("memprofile", "write an allocation profile of the measured stretches to this `file`", output(&o.memProfile))
	f.Func("markdown", "also write the report as Markdown to this `file`", output(&o.markdown))
	f.Func("svg", "write a chart of the ratios to the best peer to this `file`", output(&o.svg))
	if err := f.Parse(args); err != nil {
		return nil, err
	}
	switch {
	case f.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; choose rows with -rows", f.Arg(0))
	case o.rounds < 1:
		return nil, errors.New("-rounds must be at least 1")
	case o.duration < time.Millisecond:
		return nil, errors.New("-duration must be at least 1ms")
	case o.churn < 0:
		return nil, errors.New("-churn must not be negative")
	case !(o.scale > 0 && o.scale <= 100):
		return nil, errors.New("-scale must be above 0 and at most 100")
	}
	return o, nil
}

func pattern(dst **regexp.Regexp) func(string) error {
	return func(text string) (err error) {
		*dst, err = regexp.Compile("(?i)^(?:" + text + ")$")
		return err
	}
}

func oneOf[T ~string](dst *T, choices ...T) func(string) error {
	return func(text string) error {
		if *dst = T(strings.ToLower(strings.TrimSpace(text))); !slices.Contains(choices, *dst) {
			return fmt.Errorf("%q is not one of %v", text, choices)
		}
		return nil
	}
}

// output refuses a missing directory now, rather than after minutes of measuring.
func output(dst *string) func(string) error {
	return func(path string) error {
		*dst = path
		_, err := os.Stat(filepath.Dir(path))
		return err
	}
}

func (o *options) setLibraries(text string) error {
	o.libraries = nil
	for name := range strings.SplitSeq(text, ",") {
		var lib library
		if err := oneOf(&lib, libraries...)(name); err != nil {
			return err
		}
		o.libraries = append(o.libraries, lib)
	}
	return nil
}

// choose keeps the rows and entrants that the flags ask for.
func (o *options) choose(all []row) ([]row, error) {
	var chosen []row
	for _, r := range all {
		r.entrants = slices.DeleteFunc(slices.Clone(r.entrants), func(e entrant) bool {
			return !slices.Contains(o.libraries, e.library)
		})
		if len(r.entrants) > 0 && (o.rows == nil || r.matches(o.rows)) && (o.skip == nil || !r.matches(o.skip)) {
			chosen = append(chosen, r)
		}
	}
	if len(chosen) == 0 {
		return nil, errors.New("no row is chosen; -list shows the names, and -rows must match a whole name")
	}
	return chosen, nil
}
