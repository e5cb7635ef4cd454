package chaos

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
)

func newMemory(t *testing.T) *sharedMemory {
	t.Helper()
	file, err := newMemoryFile()
	require.NoError(t, err)
	defer file.Close()
	m, unmap, err := mapMemory(file)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, unmap()) })
	return m
}

// announced commits and promises a version, and returns the time that took.
func announced(m *sharedMemory, key int, how method) span {
	w := write{how: how, keys: []int{key}}
	began := now()
	w.versions = []int64{m.commit(key)}
	m.promise(w, m.era.Load())
	return span{began, now()}
}

// verdict returns the suspect that a read makes, or nil.
func verdict(m *sharedMemory, e expectation, a answer) *suspect {
	c := checker{memory: m}
	c.check(e, a)
	return c.latest[e.key]
}

func TestAReadIsOldOnlyAfterTheInvalidationHasReturned(t *testing.T) {
	const key = 3
	m := newMemory(t)
	announced(m, key, byKey)
	early := m.expect(key)
	announced(m, key, byKey)
	m.commit(key)
	late := m.expect(key)

	assert.Nil(t, verdict(m, early, answer{key: key, version: 1}))
	assert.Nil(t, verdict(m, late, answer{key: key, version: 2}))
	assert.Equal(t, oldRead, verdict(m, late, answer{key: key, version: 1}).breach)
	assert.Equal(t, oldRead, verdict(m, late, answer{absent: true}).breach)
	assert.Equal(t, wrongValue, verdict(m, late, answer{key: key, version: 4}).breach)
	assert.Equal(t, wrongValue, verdict(m, late, answer{key: key + 1, version: 2}).breach)
}

func TestAFloorBindsWhileRedisMustHoldIt(t *testing.T) {
	const key = currentKeys
	m := newMemory(t)
	announced(m, key, byFloor)
	e := m.expect(key)

	assert.Equal(t, belowFloor, verdict(m, e, answer{key: key, outcome: fencecache.OutcomeLoaded}).breach)
	assert.Nil(t, verdict(m, e, answer{key: key, outcome: fencecache.OutcomeBypassed}))
	m.era.Add(2)
	assert.Nil(t, verdict(m, e, answer{key: key, outcome: fencecache.OutcomeLoaded}))
}

func TestAWindowExcusesOnlyItsOwnInvalidations(t *testing.T) {
	const key = 3
	m := newMemory(t)
	announced(m, key, byKey)
	window := announced(m, key, byKey)
	for now() <= window.until+answerAge { // the reads come after the window
		time.Sleep(10 * time.Millisecond)
	}
	old := answer{key: key, version: 1}
	s := verdict(m, m.expect(key), old)

	assert.True(t, m.excused(s, []overlap{{window, []int{key}}}))
	assert.False(t, m.excused(s, []overlap{{window, []int{key + 1}}}), "another primary's key")
	assert.False(t, m.excused(s, nil))

	rotated := checker{memory: m, pod: rotatedPod}
	rotated.check(m.expect(key), old)
	assert.True(t, m.excused(rotated.latest[key], []overlap{{window, []int{entryOf(rotatedPod, key)}}}))
	assert.False(t, m.excused(rotated.latest[key], []overlap{{window, []int{key}}}), "the other identity's entry")

	announced(m, key, byKey)
	assert.True(t, m.excused(s, []overlap{{window, []int{key}}}), "that read began before the later invalidation")
	assert.False(t, m.excused(verdict(m, m.expect(key), old), []overlap{{window, []int{key}}}))
}

func TestAWindowExcusesOnlyTheReadsAnsweredInIt(t *testing.T) {
	const key = 3
	m := newMemory(t)
	announced(m, key, byKey)
	opened := announced(m, key, byKey).until + 1
	for now() <= opened {
		continue
	}
	s := verdict(m, m.expect(key), answer{key: key, version: 1})
	window := span{opened, now() + 1}

	assert.True(t, m.excused(s, []overlap{{window, []int{key}}}))
	assert.False(t, m.excused(s, []overlap{{window, []int{key + 1}}}), "another primary's key")
	s.last.Store(int64(window.until + 2*answerAge))
	assert.False(t, m.excused(s, []overlap{{window, []int{key}}}), "the old reads went on after it")
}

func TestAReignReachesFromRefusalToRefusal(t *testing.T) {
	var r reigns
	for i, accepted := range []bool{false, false, true, false, true, false, false, false, true} {
		r.note(span{instant(10 * i), instant(10*i + 1)}, accepted)
	}
	assert.Equal(t, []span{{10, 51}, {70, 81}}, r.spans)
}
