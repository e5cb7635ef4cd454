package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// A metric is a column of the report.
type metric int

const (
	throughput metric = iota
	timePerOp
	allServed
	beyondSource
	loadsPerKey
	p50
	p99
	firstCall
	roundTrip
	longestStall
	allocations
	allocated
	redisCPU
	commands
	localShare
	writeRate
	entryMemory
	heap
	heapOverLimit
	heapGrowth
	goroutines
	oldReads
	loads
	failures
	metricCount
)

var columns = [metricCount]struct {
	title  string
	format func(float64) string
	// summed figures are added over the rounds. Of the others the median is taken.
	summed bool
}{
	throughput:    {title: "ops/s", format: inUnits(1000, "", " k", " M")},
	timePerOp:     {title: "time/op", format: asTime},
	allServed:     {title: "all served", format: asTime},
	beyondSource:  {title: "beyond source", format: asTime},
	loadsPerKey:   {title: "loads/key", format: asNumber},
	p50:           {title: "p50", format: asTime},
	p99:           {title: "p99", format: asTime},
	firstCall:     {title: "first call", format: asTime},
	roundTrip:     {title: "PING", format: asTime},
	longestStall:  {title: "longest stall", format: asTime},
	allocations:   {title: "allocs/op", format: asNumber},
	allocated:     {title: "bytes/op", format: asBytes},
	redisCPU:      {title: "Redis CPU/op", format: asTime},
	commands:      {title: "cmds/op", format: asNumber},
	localShare:    {title: "local", format: func(v float64) string { return fmt.Sprintf("%.1f%%", 100*v) }},
	writeRate:     {title: "writes/s", format: asNumber},
	entryMemory:   {title: "Redis memory/entry", format: asBytes},
	heap:          {title: "heap", format: asBytes},
	heapOverLimit: {title: "heap/limit", format: asRatio},
	heapGrowth:    {title: "heap growth", format: asRatio},
	goroutines:    {title: "goroutines", format: asNumber},
	oldReads:      {title: "old reads", format: asNumber, summed: true},
	loads:         {title: "loads", format: asNumber, summed: true},
	failures:      {title: "errors", format: asNumber, summed: true},
}

// figures are what one turn measured. Times are in nanoseconds.
type figures map[metric]float64

func (f figures) drop(metrics ...metric) {
	for _, m := range metrics {
		delete(f, m)
	}
}

var (
	asTime  = inUnits(1000, " ns", " µs", " ms", " s")
	asBytes = inUnits(1024, " B", " KiB", " MiB", " GiB")
)

func asRatio(v float64) string { return asNumber(v) + "x" }

// asNumber gives about three digits, and no more than two decimals.
func asNumber(v float64) string {
	scale := 100.0
	for limit := 10.0; limit <= 100 && math.Abs(v) >= limit; limit *= 10 {
		scale /= 10
	}
	return strconv.FormatFloat(math.Round(v*scale)/scale, 'f', -1, 64)
}

func inUnits(step float64, units ...string) func(float64) string {
	return func(v float64) string {
		unit := 0
		for ; unit < len(units)-1 && math.Abs(v) >= step; unit++ {
			v /= step
		}
		return asNumber(v) + units[unit]
	}
}

// quantile interpolates between neighbours. It sorts values, and gives NaN for none.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	whole, part := math.Modf(q * float64(len(values)-1))
	below, above := values[int(whole)], values[min(int(whole)+1, len(values)-1)]
	return below + part*(above-below)
}
