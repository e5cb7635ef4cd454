package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/cmd/fencecache/internal/doctor"
	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
)

const keyHelp = `A KEY is the key's text: an integer in decimal, a string as it is, a struct's
fields joined by ':'. Put -- before a key that starts with a dash.`

type inspection struct {
	*inspect.Entry
	RegionFound *bool           `json:"region_found"`
	Values      []inspect.Value `json:"values,omitempty"`
}

func (a *app) inspectCommand() *cobra.Command {
	var tags []string
	var withValue bool
	cmd := &cobra.Command{
		Use:   "inspect REGION KEY",
		Short: "Show the state of one entry",
		Long: `Show an entry's state, times left, revision, lease, size, Redis key and node.
It changes nothing.

` + keyHelp + `

Redis does not hold an entry's tags. To learn whether one was invalidated, give
them all with --tag.`,
		Example: "  fencecache inspect product 42 --value\n  fencecache inspect product acme:42 --tag tenant:acme",
		Args:    wantArgs("REGION", "KEY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.inspect(cmd.Context(), args[0], args[1], tags, withValue)
		},
	}
	cmd.SetFlagErrorFunc(explainDash)
	cmd.Flags().StringArrayVar(&tags, "tag", nil, "a `TAG` of the entry; repeat it for each")
	cmd.Flags().BoolVar(&withValue, "value", false, "show the stored value")
	return cmd
}

func explainDash(_ *cobra.Command, err error) error {
	if strings.HasPrefix(err.Error(), "unknown shorthand flag") {
		return fmt.Errorf("%w; put -- before a key that starts with a dash", err)
	}
	return err
}

func wantArgs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return fmt.Errorf("%s takes %s, but got %s", cmd.Name(), strings.Join(names, " and "), count(len(args), "argument"))
		}
		return nil
	}
}

func (a *app) inspect(ctx context.Context, region, key string, tags []string, withValue bool) error {
	if err := fencecache.KeyTarget(region, key).Validate(); err != nil {
		return err
	}
	cfg, err := a.connection.config()
	if err != nil {
		return err
	}
	s, err := openSession(ctx, cfg)
	if err != nil {
		return err
	}
	defer s.Close()

	// Under the wrong secret every key is absent, which would mislead.
	fleet, err := s.Fleet(ctx)
	switch own := s.Spaces[0].Fingerprint(); {
	case err != nil:
		a.notef("Warning: cannot tell whether the pods use this secret: %s", inspect.Explain(err))
	case len(fleet) > 0 && !slices.Contains(fleet, own):
		return &exitError{exitIdentity, fmt.Errorf("running pods read under %s, but the given secret and key version are %s\n%s",
			strings.Join(fleet, " and "), own, doctor.SecretRemedy)}
	case len(fleet) > 1:
		a.notef("Note: pods read under %s. This is the entry under %s.", strings.Join(fleet, " and "), own)
	}

	result := inspection{RegionFound: new(true)}
	if result.Entry, err = s.Entry(ctx, region, key, tags); err != nil {
		return redisError(err)
	}
	if result.Bytes == 0 {
		result.RegionFound = a.checkRegion(ctx, s, region)
	}
	if withValue {
		result.Values = result.Entry.Values()
	}
	if err := a.print(result, result.write); err != nil || a.json {
		return err
	}
	for _, v := range result.Values { // outside the table, which would rewrite tabs
		fmt.Fprintf(a.stdout, "\nValue (%s, %s, shape %s):\n%s\n", v.Format, count(v.Bytes, "byte"), v.Shape, v.Text)
	}
	return nil
}

func (r inspection) write(w io.Writer) {
	row := func(name, format string, args ...any) { fmt.Fprintf(w, name+"\t"+format+"\n", args...) }
	if r.TagsChecked {
		row("State", "%s: %s", r.State, r.Reason)
	} else {
		row("State", "%s, unless a tag was invalidated: %s", r.State, r.Reason)
		row("Tags", "%d, not checked; give each of them with --tag", r.Tags)
	}
	if r.TagsChecked && r.Tags > 0 {
		row("Tags", "%d", r.Tags)
	}
	if r.FreshFor != nil {
		row("Soft expiry", "%s", when(*r.FreshFor))
	}
	if r.ExpiresIn != nil {
		row("Hard expiry", "%s", when(*r.ExpiresIn))
	}
	if r.Revision != nil {
		row("Revision", "%d", *r.Revision)
	}
	if r.Floor != nil {
		row("Floor", "revision %d, ends %s", r.Floor.Revision, when(r.Floor.EndsIn))
	}
	if r.Lease != nil {
		row("Lease", "held by %s, ends %s unless renewed", r.Lease.Owner, when(r.Lease.EndsIn))
	} else {
		row("Lease", "none")
	}
	if r.Bytes > 0 {
		row("Size", "%s", humanize.IBytes(uint64(r.Bytes)))
	}
	row("Redis key", "%s", r.RedisKey)
	if r.Slot != nil {
		row("Node", "%s, slot %d", r.Node, *r.Slot)
	} else {
		row("Node", "%s", r.Node)
	}
}

// when words a number of milliseconds from now.
func when(ms int64) string {
	const longest = 100 * 365 * 24 * time.Hour
	d := time.Duration(min(max(ms, -ms), longest.Milliseconds())) * time.Millisecond
	if d > 10*time.Second {
		d = d.Round(time.Second)
	}
	if ms <= 0 {
		return d.String() + " ago"
	}
	return "in " + d.String()
}
