package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/cmd/fencecache/internal/keylist"
)

// A batch is about this many Redis keys; a tag takes one in each of 256 shards.
const (
	keysPerBatch = 10_000
	tagsPerBatch = 100
)

// invalidation is what the user asked for, and in JSON what came of it.
type invalidation struct {
	Region string `json:"region,omitempty"`
	Keys   int    `json:"keys"`
	Tags   int    `json:"tags"`
	All    bool   `json:"all"`
	Before *int64 `json:"before,omitempty"`
	// Removed is whether Redis held anything for the targets.
	Removed     bool  `json:"removed"`
	RegionFound *bool `json:"region_found,omitempty"`

	keys, tags             []string
	yes, exact, allowEmpty bool
	floorTTL               floorTTL
}

func (a *app) invalidateCommand() *cobra.Command {
	var in invalidation
	var before string
	cmd := &cobra.Command{
		Use:   "invalidate {REGION {KEY... | - | --all} | --tag TAG [--tag TAG]...}",
		Short: "Invalidate keys, tags or a whole region",
		Long: `Invalidate keys, tags or a whole region. Once it exits with 0, no read that
starts later, on any pod, returns the old values. It is safe to repeat.

` + keyHelp + `

In place of a key or a tag, - reads a list from standard input, one on each line.
A line that may hold more than its key, such as quotes, spaces at either end or a
comma, stops the command before anything is invalidated. Correct the line, or add
--exact if those characters are part of the key.`,
		Example: `  fencecache invalidate product 42 43
  fencecache invalidate product - < keys.txt
  fencecache invalidate product 42 --before 17
  fencecache invalidate --tag tenant:acme
  fencecache invalidate product --all`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				in.Region, in.keys = args[0], args[1:]
			}
			if cmd.Flags().Changed("before") {
				// Not an integer flag, which would read 010 as octal.
				revision, err := strconv.ParseInt(strings.TrimSpace(before), 10, 64)
				if err != nil {
					return usagef("--before takes a revision: a whole number that fits 64 bits")
				}
				in.Before = &revision
			}
			if err := in.check(len(args) > 0); err != nil {
				return err
			}
			return a.invalidate(cmd.Context(), &in)
		},
	}
	cmd.SetFlagErrorFunc(explainDash)
	flags := cmd.Flags()
	flags.StringArrayVar(&in.tags, "tag", nil, "invalidate the entries with this `TAG`, in every region")
	flags.BoolVar(&in.All, "all", false, "invalidate the whole region, after a confirmation")
	flags.StringVar(&before, "before", "", "also refuse fills of the key that are older than this `REVISION`")
	in.floorTTL.register(cmd)
	flags.BoolVar(&in.exact, "exact", false, "take each line of a list as it is, with any spaces, quotes and commas")
	flags.BoolVar(&in.allowEmpty, "allow-empty", false, "accept the empty string as a KEY or TAG")
	flags.BoolVarP(&in.yes, "yes", "y", false, "do not ask for confirmation")
	return cmd
}

func (in *invalidation) check(hasRegion bool) error {
	keys, tags := in.keys, in.tags
	given := slices.Concat(keys, tags)
	switch {
	case hasRegion && len(tags) > 0:
		return usagef("--tag takes one TAG, and no REGION or KEY beside it: repeat --tag for each tag, and invalidate keys in another command")
	case in.All && (!hasRegion || len(keys) > 0):
		return usagef("--all takes a REGION, and no keys or tags")
	case !in.All && len(given) == 0:
		return usagef("nothing to invalidate: give REGION KEY..., REGION - with a list on standard input, REGION --all, or --tag TAG")
	case in.Before != nil && (len(keys) != 1 || keys[0] == "-"):
		return usagef("--before takes exactly one KEY, because a revision belongs to one key")
	case in.Before == nil && in.floorTTL != 0:
		return usagef("--floor-ttl is how long the floor of --before lasts; give both")
	case in.exact && !slices.Contains(given, "-"):
		return usagef("--exact is for a list, which - reads from standard input; arguments are always taken exactly")
	case !in.allowEmpty && slices.Contains(given, ""):
		return usagef("a KEY or TAG is empty, perhaps from an unset shell variable; if you mean the empty string, add --allow-empty")
	}
	var errs []error
	if hasRegion {
		errs = append(errs, fencecache.RegionTarget(in.Region).Validate())
	}
	for _, text := range given {
		errs = append(errs, fencecache.TagTarget(text).Validate())
	}
	return errors.Join(errs...)
}

func (a *app) invalidate(ctx context.Context, in *invalidation) error {
	cfg, err := a.connection.config()
	if err != nil {
		return err
	}
	if err := errors.Join(a.readList(ctx, &in.keys, "key", in.exact), a.readList(ctx, &in.tags, "tag", in.exact)); err != nil {
		return err
	}
	in.Keys, in.Tags = len(in.keys), len(in.tags)
	cfg.FloorTTL = time.Duration(in.floorTTL)
	client, err := a.openWriter(ctx, cfg, in.Region, &in.RegionFound)
	if err != nil {
		return err
	}
	defer client.Close()

	if in.All {
		if err := a.confirm(ctx, in.yes, "Invalidate every entry of region %s in namespace %s? All pods will reload it from the source.", in.Region, cfg.Namespace); err != nil {
			return err
		}
		if err := client.Invalidate(ctx, fencecache.RegionTarget(in.Region)); err != nil {
			return writeError(err)
		}
	}
	if err := a.invalidateEach(ctx, client, in.keys, "key", keysPerBatch, in.keyTarget); err != nil {
		return err
	}
	if err := a.invalidateEach(ctx, client, in.tags, "tag", tagsPerBatch, fencecache.TagTarget); err != nil {
		return err
	}
	in.Removed = client.Stats().Invalidations[adapter.Removed] > 0
	return a.print(in, in.write)
}

func (in *invalidation) keyTarget(key string) fencecache.Target {
	if in.Before != nil {
		return fencecache.BeforeTarget(in.Region, key, *in.Before)
	}
	return fencecache.KeyTarget(in.Region, key)
}

// readList replaces "-" with the lines of standard input.
func (a *app) readList(ctx context.Context, texts *[]string, noun string, exact bool) error {
	if !slices.Contains(*texts, "-") {
		return nil
	}
	if a.interactive {
		a.notef("Type one %s on each line, then Ctrl-D.", noun)
	}
	list, err := interruptible(ctx, func() ([]string, error) { return keylist.Read(a.stdin, exact) })
	if err != nil {
		return usagef("standard input: %w; nothing was invalidated", err)
	}
	*texts = append(slices.DeleteFunc(*texts, func(text string) bool { return text == "-" }), list...)
	return nil
}

// invalidateEach works in batches, and reports each tenth of a long list.
func (a *app) invalidateEach(ctx context.Context, client *fencecache.Client, texts []string, noun string, batch int, target func(string) fencecache.Target) error {
	for done, total := 0, len(texts); done < total; {
		next := min(done+batch, total)
		var targets []fencecache.Target
		for _, text := range texts[done:next] {
			targets = append(targets, target(text))
		}
		err := ctx.Err()
		if err == nil {
			err = writeError(client.Invalidate(ctx, targets...))
		}
		if err != nil && done > 0 {
			return fmt.Errorf("after %s of %s: %w", humanize.Comma(int64(done)), count(total, noun), err)
		} else if err != nil {
			return err
		}
		if next < total && next*10/total > done*10/total {
			a.notef("%s of %s (%d%%)", humanize.Comma(int64(next)), count(total, noun), next*100/total)
		}
		done = next
	}
	return nil
}

func (in *invalidation) write(w io.Writer) {
	switch {
	case in.All:
		fmt.Fprintf(w, "Invalidated region %s.", in.Region)
	case in.Tags > 0:
		fmt.Fprintf(w, "Invalidated %s.", count(in.Tags, "tag"))
	default:
		fmt.Fprintf(w, "Invalidated %s of region %s.", count(in.Keys, "key"), in.Region)
	}
	if in.Before != nil {
		fmt.Fprintf(w, " Fills older than revision %d will be refused.", *in.Before)
	}
	if !in.Removed {
		fmt.Fprint(w, " None of that was cached.")
	}
	fmt.Fprintln(w)
}
