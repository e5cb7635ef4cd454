// Package testdata embeds the server configuration, so that test servers start from any working directory.
package testdata

import _ "embed"

// ACL is the least-privilege account, with the placeholders NAMESPACE and PASSWORD.
//
//go:embed fencecache.acl
var ACL string

// ServerConf configures every node that holds data.
//
//go:embed server.conf
var ServerConf string

// ClusterConf is what a Cluster node adds to ServerConf.
//
//go:embed cluster.conf
var ClusterConf string

// SentinelConf configures a sentinel.
//
//go:embed sentinel.conf
var SentinelConf string
