package testserver

import (
	"regexp"
	"strings"

	"github.com/fencecache/fencecache/testdata"
)

var timerSetting = regexp.MustCompile(`(?m)(cluster-node-timeout|down-after-milliseconds|failover-timeout) .*?(\d+)$`)

// Timers names the settings that decide how fast a deployment fails over.
func (o Options) Timers() string {
	conf := map[Topology]string{Cluster: testdata.ClusterConf, Sentinel: testdata.SentinelConf}[o.Topology]
	var timers []string
	for _, setting := range timerSetting.FindAllStringSubmatch(conf, -1) {
		timers = append(timers, setting[1]+" "+setting[2])
	}
	switch {
	case len(timers) == 0:
		return "no failover"
	case o.Topology == Sentinel && !o.StockSentinelTimers:
		timers = append(timers, strings.Join(quickSentinelTimers, " "))
	}
	return strings.Join(timers, ", ")
}
