package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alicebob/miniredis/v2"
	"github.com/spf13/cobra"

	"github.com/fencecache/fencecache/cmd/fencecache/internal/demo"
	"github.com/fencecache/fencecache/internal/lib/keys"
)

type demoResult struct {
	Server string `json:"server"`
	demo.Report
}

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Run a price race and a stampede, without and with fencecache",
		Long: `Run a price race and a stampede over several clients, first with plain GET, SET
and DEL and then with fencecache.

It starts a Redis of its own in this process, unless --url is given; it never
follows FENCECACHE_URL. On a given server it uses keys with a random prefix, and
removes them. Add --namespace if the account may only touch that namespace.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.demo(cmd.Context()) },
	}
}

func (a *app) demo(ctx context.Context) error {
	c, result := a.connection, demoResult{}
	if c.url.given == "" {
		if c.url.value() != "" {
			a.notef("Note: the demo ignores FENCECACHE_URL. To run it on that server, pass --url.")
		}
		server, err := miniredis.Run()
		if err != nil {
			return fmt.Errorf("starting the embedded Redis: %w", err)
		}
		defer server.Close()
		c, result.Server = connection{timeout: c.timeout}, "embedded miniredis"
		c.url.given = "redis://" + server.Addr()
	}
	cfg, err := c.server()
	if err != nil {
		return err
	}
	cfg.Namespace = keys.Prefix(cmp.Or(strings.TrimSpace(c.namespace.given), "fencecache")) + "demo-" + rand.Text()[:10]
	if err := keys.CheckName(cfg.Namespace); err != nil {
		return usagef("the demo's namespace, which is under --namespace, %w", err)
	}
	cfg.Secret, cfg.KeyVersion = []byte(rand.Text()), 1

	s, err := openSession(ctx, cfg)
	if err != nil {
		if strings.Contains(err.Error(), "NOPERM") && c.namespace.given == "" {
			a.notef("Note: if the account may only touch one namespace, pass it with --namespace.")
		}
		return err
	}
	defer s.Close()
	result.Server = cmp.Or(result.Server, fmt.Sprintf("%s (%s)", s.Option.InitAddress[0], s.Pool.Topology()))
	if result.Report, err = demo.Run(ctx, s); err != nil {
		return err
	}
	if err := a.print(result, result.write); err != nil {
		return err
	}
	if slices.Contains(result.Fencecache.Prices, demo.OldPrice) {
		return errors.New("fencecache returned the old price, which it promises never to do")
	}
	return nil
}

func (r demoResult) write(w io.Writer) {
	sides := func(row func(demo.Outcome) string) {
		fmt.Fprintf(w, "  GET/SET/DEL\t%s\n  fencecache\t%s\n", row(r.Plain), row(r.Fencecache))
	}
	fmt.Fprintf(w, "Redis: %s\n\n", r.Server)
	fmt.Fprintf(w, "The price race: a reader loads %d, a writer commits %d and invalidates,\nthen the reader stores what it loaded. Afterwards the %d pods read:\n\n",
		demo.OldPrice, demo.NewPrice, demo.Pods)
	sides(func(o demo.Outcome) string {
		verdict := "the new price"
		if slices.Contains(o.Prices, demo.OldPrice) {
			verdict = "the old price, until it expires"
		}
		return strings.Trim(fmt.Sprint(o.Prices), "[]") + "\t" + verdict
	})
	fmt.Fprintf(w, "\nThe stampede: %d callers on %d pods ask for one missing key at once, and the\nsource takes %v:\n\n",
		demo.Pods*demo.CallersPerPod, demo.Pods, demo.SourceTime)
	sides(func(o demo.Outcome) string { return count(int(o.SourceCalls), "source call") })
}
