package chaos

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
)

func newBoard(t *testing.T) *board {
	t.Helper()
	file, err := newBoardFile()
	require.NoError(t, err)
	defer file.Close()
	b, unmap, err := mapBoard(file)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, unmap()) })
	return b
}

// announced commits and promises a version, and returns the time that took.
func announced(b *board, key int, how method) span {
	w := write{how: how, keys: []int{key}}
	began := now()
	w.versions = []int64{b.commit(key)}
	b.promise(w, b.era.Load())
	return span{began, now()}
}

// verdict returns the suspect that a read makes, or nil.
func verdict(b *board, e expectation, a answer) *suspect {
	c := checker{board: b}
	c.check(e, a)
	return c.latest[e.key]
}

func TestAReadIsOldOnlyAfterTheInvalidationHasReturned(t *testing.T) {
	const key = 3
	b := newBoard(t)
	announced(b, key, byKey)
	early := b.expect(key)
	announced(b, key, byKey)
	b.commit(key)
	late := b.expect(key)

	assert.Nil(t, verdict(b, early, answer{key: key, version: 1}))
	assert.Nil(t, verdict(b, late, answer{key: key, version: 2}))
	assert.Equal(t, oldRead, verdict(b, late, answer{key: key, version: 1}).breach)
	assert.Equal(t, oldRead, verdict(b, late, answer{absent: true}).breach)
	assert.Equal(t, wrongValue, verdict(b, late, answer{key: key, version: 4}).breach)
	assert.Equal(t, wrongValue, verdict(b, late, answer{key: key + 1, version: 2}).breach)
}

func TestAFloorBindsWhileRedisMustHoldIt(t *testing.T) {
	const key = currentKeys
	b := newBoard(t)
	announced(b, key, byFloor)
	e := b.expect(key)

	assert.Equal(t, belowFloor, verdict(b, e, answer{key: key, outcome: fencecache.OutcomeLoaded}).breach)
	assert.Nil(t, verdict(b, e, answer{key: key, outcome: fencecache.OutcomeBypassed}))
	b.era.Add(2)
	assert.Nil(t, verdict(b, e, answer{key: key, outcome: fencecache.OutcomeLoaded}))
}

func TestAWindowExcusesOnlyItsOwnInvalidations(t *testing.T) {
	const key = 3
	b := newBoard(t)
	announced(b, key, byKey)
	window := announced(b, key, byKey)
	for now() <= window.until+answerAge { // the reads come after the window
		time.Sleep(10 * time.Millisecond)
	}
	old := answer{key: key, version: 1}
	s := verdict(b, b.expect(key), old)

	assert.True(t, b.excused(s, []overlap{{window, []int{key}}}))
	assert.False(t, b.excused(s, []overlap{{window, []int{key + 1}}}), "another primary's key")
	assert.False(t, b.excused(s, nil))

	rotated := checker{board: b, pod: rotatedPod}
	rotated.check(b.expect(key), old)
	assert.True(t, b.excused(rotated.latest[key], []overlap{{window, []int{entryOf(rotatedPod, key)}}}))
	assert.False(t, b.excused(rotated.latest[key], []overlap{{window, []int{key}}}), "the other identity's entry")

	announced(b, key, byKey)
	assert.True(t, b.excused(s, []overlap{{window, []int{key}}}), "that read began before the later invalidation")
	assert.False(t, b.excused(verdict(b, b.expect(key), old), []overlap{{window, []int{key}}}))
}

func TestAWindowExcusesOnlyTheReadsAnsweredInIt(t *testing.T) {
	const key = 3
	b := newBoard(t)
	announced(b, key, byKey)
	opened := announced(b, key, byKey).until + 1
	for now() <= opened {
		continue
	}
	s := verdict(b, b.expect(key), answer{key: key, version: 1})
	window := span{opened, now() + 1}

	assert.True(t, b.excused(s, []overlap{{window, []int{key}}}))
	assert.False(t, b.excused(s, []overlap{{window, []int{key + 1}}}), "another primary's key")
	s.last.Store(int64(window.until + 2*answerAge))
	assert.False(t, b.excused(s, []overlap{{window, []int{key}}}), "the old reads went on after it")
}

func TestAReignReachesFromRefusalToRefusal(t *testing.T) {
	var r reigns
	for i, accepted := range []bool{false, false, true, false, true, false, false, false, true} {
		r.note(span{instant(10 * i), instant(10*i + 1)}, accepted)
	}
	assert.Equal(t, []span{{10, 51}, {70, 81}}, r.spans)
}
