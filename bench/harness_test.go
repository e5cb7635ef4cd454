package main

import (
	"bytes"
	"compress/flate"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReadIsOldOnlyAfterTheInvalidationHasReturned(t *testing.T) {
	var s source
	s.allowWrites(1)
	stuck := s.watch(func(int) (int64, error) { return 0, nil })
	_, err := s.write(0, func(int) error {
		_, err := stuck(0)
		return err
	})
	require.NoError(t, err)

	done := once(1, 0, 1, stuck)
	assert.Equal(t, 1, done.old)
	assert.Zero(t, done.failed)
	assert.Zero(t, once(1, 0, 1, s.watch(func(i int) (int64, error) { return s.load(i), nil })).old)
}

func TestLoopCountsEveryOpAndTimesASample(t *testing.T) {
	var calls atomic.Int64
	l := &loop{callers: 3, untimed: 99, sequence: uniform(10), ops: []op{func(int) (int64, error) {
		calls.Add(1)
		return 0, errWrongValue
	}}}
	done := l.run(20 * time.Millisecond)
	assert.EqualValues(t, calls.Load(), done.ops)
	assert.Equal(t, done.ops, done.failed)
	assert.Len(t, done.latencies, (done.ops-l.callers)/100+l.callers)
}

func TestVerdictsUseTheBestPeerAndNeverTheFloor(t *testing.T) {
	rates := map[library][]float64{ours: {90, 100, 500}, aside: {20}, goRedis: {40}, goRedisLocal: {200}, plain: {1000}}
	res := newResult(row{entrants: standard.everyone(nil)}, "")
	for lib, rounds := range rates {
		for _, rate := range rounds {
			res.line(string(lib)).add(figures{throughput: rate, timePerOp: 1 / rate}, nil)
		}
	}
	summary := func(t target) string { return t(res).measured + " " + t(res).status() }
	assert.Equal(t, "0.5x peer wins", summary(overPeers(noBound)))
	assert.Equal(t, "2.5x met", summary(overPeers(atLeast(2), aside, goRedis)))
	assert.Equal(t, "2.5x NOT MET", summary(overPeers(atLeast(3), aside, goRedis)))
	res.headline = timePerOp
	assert.Equal(t, "2x NOT MET", summary(overPeers(atMost(1.1))))
	assert.Equal(t, "0.4x met", summary(overPeers(atMost(1.1), aside, goRedis)))
}

func TestTextIsNotTriviallyCompressible(t *testing.T) {
	var packed bytes.Buffer
	w, err := flate.NewWriter(&packed, flate.BestCompression)
	require.NoError(t, err)
	_, err = io.WriteString(w, excerpt(1, 64<<10))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	assert.Greater(t, packed.Len(), 64<<10/4)
}

func TestFlags(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, run([]string{"-list", "-rows=core", "-skip=redis-hit"}, &out))
	var names []string
	for line := range strings.Lines(out.String()) {
		names = append(names, strings.Fields(line)[0])
	}
	assert.Equal(t, []string{"hot-hit", "mixed", "redis-hit-1", "miss-fill", "batch-100", "stampede"}, names[2:])

	for arg, want := range map[string]string{
		"-rows=hot":                "no row is chosen",
		"-rounds=0":                "-rounds",
		"-scale=NaN":               "-scale",
		"hot-hit":                  "choose rows with -rows",
		"-url=redis://:s3cret@%zz": "-url must look like",
	} {
		err := run([]string{arg}, io.Discard)
		require.ErrorContains(t, err, want, arg)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}
