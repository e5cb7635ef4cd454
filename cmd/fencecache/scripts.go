package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fencecache/fencecache"
)

type scriptJSON struct {
	Name   string `json:"name"`
	SHA1   string `json:"sha1"`
	Source string `json:"source"`
}

func (a *app) scriptsCommand() *cobra.Command {
	var all []scriptJSON
	var names []string
	for _, s := range fencecache.Scripts() {
		all, names = append(all, scriptJSON{s.Name, s.SHA1, s.Source}), append(names, s.Name)
	}
	return &cobra.Command{
		Use:   "scripts [NAME | SHA1]",
		Short: "List the Lua scripts, or print one",
		Long: `List the Lua scripts of this version with the SHA-1 that the slow log shows,
or print one exactly as it is sent. It needs no Redis, and nothing has to load
the scripts ahead of time.`,
		Args: cobra.MaximumNArgs(1), ValidArgs: names,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.print(all, func(w io.Writer) {
					fmt.Fprintln(w, "NAME\tSHA1")
					for _, s := range all {
						fmt.Fprintf(w, "%s\t%s\n", s.Name, s.SHA1)
					}
				})
			}
			wanted := strings.TrimSuffix(strings.ToLower(args[0]), ".lua")
			at := slices.IndexFunc(all, func(s scriptJSON) bool { return s.Name == wanted || s.SHA1 == wanted })
			switch {
			case at < 0:
				return usagef("this version has no script %q; it has %s", args[0], strings.Join(names, ", "))
			case a.json:
				return a.printJSON(all[at])
			}
			_, err := io.WriteString(a.stdout, all[at].Source)
			return err
		},
	}
}
