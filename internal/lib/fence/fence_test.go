package fence_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/lib/mono"
)

// Pods of different releases rely on each other's width.
func TestWidthIsAProtocolConstant(t *testing.T) {
	assert.Equal(t, 5*time.Millisecond, fence.Width)
	assert.Greater(t, fence.Wait, fence.Width)
}

func TestDeadlineOnlyRisesAndStopsWhenRetired(t *testing.T) {
	f := fence.New(func() {})
	assert.Zero(t, f.Deadline())
	f.Confirm(200)
	f.Confirm(100)
	assert.Equal(t, mono.Time(200).Add(fence.Width), f.Deadline())
	f.Retire()
	f.Confirm(300)
	assert.Equal(t, mono.Time(200).Add(fence.Width), f.Deadline())

	fixed := fence.Fixed(100)
	fixed.Renew()
	fixed.Confirm(300)
	assert.Equal(t, mono.Time(100).Add(fence.Width), fixed.Deadline())
}

func TestOneRenewalAtATime(t *testing.T) {
	renewals := 0
	f := fence.New(func() { renewals++ })
	f.Renew()
	f.Renew()
	assert.Equal(t, 1, renewals)
	f.Idle()
	f.Renew()
	assert.Equal(t, 2, renewals)
	f.Idle()
	f.Retire()
	f.Renew()
	assert.Equal(t, 2, renewals)
}

func TestAChangeOfAnyOfItsKeysVoidsAMark(t *testing.T) {
	names := []string{"entry", "region:gen", "tags:gen", "a:tag", "b:tag"}
	versions := fence.NewVersions()
	for _, name := range names {
		mark := versions.Mark(names)
		assert.True(t, mark.Holds())
		versions.Bump(name)
		assert.False(t, mark.Holds(), name)
	}

	untagged := versions.Mark(names[:2])
	versions.Bump("a:tag")
	assert.True(t, untagged.Holds())
}

func TestWatchersWakeForTheirOwnKeysUntilStopped(t *testing.T) {
	var w fence.Watchers
	var both, one []string
	stop := w.Watch([]string{"a", "b"}, func(key string) { both = append(both, key) })
	defer w.Watch([]string{"b"}, func(key string) { one = append(one, key) })()

	w.Wake("a")
	assert.Equal(t, []string{"a"}, both)
	assert.Empty(t, one)

	stop()
	w.WakeAll()
	assert.Equal(t, []string{"a"}, both)
	assert.Equal(t, []string{"b"}, one)
}
