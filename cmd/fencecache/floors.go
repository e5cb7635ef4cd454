package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
	"github.com/fencecache/fencecache/internal/lib/settings"
)

// floorTTL is the flag for Config.FloorTTL. Unset, it is 0, which leaves the library's default.
type floorTTL time.Duration

func (f *floorTTL) register(cmd *cobra.Command) {
	cmd.Flags().Func("floor-ttl", "`DURATION` for which a revision floor lasts, 5m if unset", func(text string) error {
		ttl, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(text)))
		if err != nil || ttl < time.Second || ttl > settings.MaxDuration {
			return errors.New("it must be from 1s to ten years, with a unit, as in 30m")
		}
		*f = floorTTL(ttl)
		return nil
	})
}

func (a *app) clearFloorsCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "clear-floors REGION",
		Short: "Delete a region's entries with their revision floors",
		Long: `Delete a region's entries together with their revision floors, which no
invalidation lowers. Use it after a database restore has taken revisions back,
or after a wrong --before. It scans every primary, so the account needs +scan.`,
		Args: wantArgs("REGION"),
		RunE: func(cmd *cobra.Command, args []string) error { return a.clearFloors(cmd.Context(), args[0], yes) },
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	return cmd
}

func (a *app) clearFloors(ctx context.Context, region string, yes bool) error {
	if err := fencecache.RegionTarget(region).Validate(); err != nil {
		return err
	}
	cfg, err := a.connection.config()
	if err != nil {
		return err
	}
	result := struct {
		Region      string `json:"region"`
		RegionFound *bool  `json:"region_found,omitempty"`
	}{Region: region}
	client, err := a.openWriter(ctx, cfg, region, &result.RegionFound)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := a.confirm(ctx, yes, "Delete every entry and revision floor of region %s in namespace %s? Older revisions can then be cached again.", region, cfg.Namespace); err != nil {
		return err
	}
	switch err := client.ClearFloors(ctx, region); {
	case inspect.Denied(err):
		return fmt.Errorf("%w\n%s", err, "It needs an account that also has +scan, which the pods' account need not have.")
	case errors.Is(err, fencecache.ErrIdentityMismatch), errors.Is(err, fencecache.ErrIndeterminate):
		return writeError(err)
	case err != nil:
		return redisError(err)
	}
	return a.print(result, func(w io.Writer) { fmt.Fprintf(w, "Cleared the entries and floors of region %s.\n", region) })
}
