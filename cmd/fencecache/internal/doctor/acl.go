package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/keys"
)

// grant is a right that the library needs, and a command that tries it.
type grant struct {
	name string
	// Redis checks the ACL before the arguments, so a trial that would write
	// has bad ones. KEY stands for a key of the doctor's that does not exist.
	trial string
	// without says what is lost, if the cache works all the same.
	without     string
	clusterOnly bool
}

// grants is testdata/fencecache.acl, but for those that connecting has already tried.
var grants = []grant{
	{name: "client|tracking", trial: "CLIENT TRACKING OFF", without: "local copies last only 5 ms"},
	{name: "client|caching", trial: "CLIENT CACHING YES"},
	{name: "asking", trial: "ASKING", clusterOnly: true},
	{name: "cluster|slots", trial: "CLUSTER SLOTS", clusterOnly: true},
	{name: "cluster|info", trial: "CLUSTER INFO", clusterOnly: true},
	{name: "mget", trial: "MGET KEY"},
	{name: "del", trial: "DEL KEY"},
	{name: "eval", trial: "EVAL return -1"},
	{name: "evalsha", trial: "EVALSHA 0 -1"},
	{name: "get", trial: "GET KEY"},
	{name: "getrange", trial: "GETRANGE KEY 0 0"},
	{name: "setrange", trial: "SETRANGE KEY -1 x"},
	{name: "set", trial: "SET KEY x PX 0"},
	{name: "time", trial: "TIME"},
	{name: "info", trial: "INFO replication", without: "a failover or a restart from a snapshot can undo an invalidation"},
	{name: "hset", trial: "HSET KEY x x x"},
	{name: "hdel", trial: "HDEL KEY x"},
	{name: "hgetall", trial: "HGETALL KEY"},
	{name: "pexpire", trial: "PEXPIRE KEY 1"},
}

func (d *doctor) acl(ctx context.Context, n node) Finding {
	prefix := keys.Prefix(d.Config.Namespace)
	cluster := d.hello(ctx, n)["mode"] == string(conn.Cluster)
	status := Warn
	var rules, losses, unknown []string
	var noInfo string
	for _, g := range grants {
		if g.clusterOnly && !cluster {
			continue
		}
		words := strings.Fields(g.trial)
		if at := slices.Index(words, "KEY"); at >= 0 {
			words[at] = prefix + d.scratch
		}
		result := n.Send(ctx, words...)
		switch err := result.Error(); {
		case result.NonRedisError() != nil:
			return unchecked(err)
		case inspect.Denied(err) && !strings.Contains(err.Error(), "to run the"):
			if rule := "~" + prefix + "*"; !slices.Contains(rules, rule) {
				rules, status = append(rules, rule), Fail
			}
		case inspect.Denied(err) && g.without != "":
			rules, losses = append(rules, "+"+g.name), append(losses, fmt.Sprintf("; without %s, %s", g.name, g.without))
		case inspect.Denied(err):
			rules, status = append(rules, "+"+g.name), Fail
		case inspect.Unknown(err) && g.name == "info":
			noInfo = g.without
		case inspect.Unknown(err) && words[0] != "CLIENT": // the tracking check covers that
			unknown = append(unknown, words[0])
		}
	}
	switch {
	case len(unknown) > 0:
		return found(Fail, "Remove their rename-command lines from the server's config.", "the server has no %s", strings.Join(unknown, ", "))
	case len(rules) > 0:
		missing := strings.Join(rules, " ")
		return found(status, fmt.Sprintf("On every node, replicas too: ACL SETUSER %s %s", cmp.Or(d.Option.Username, "default"), missing),
			"the account lacks %s%s", missing, strings.Join(losses, ""))
	case noInfo != "":
		return found(Warn, "Enable INFO on the server.", "the server has no INFO, so %s", noInfo)
	}
	return ok("the account has every right that the library needs")
}
