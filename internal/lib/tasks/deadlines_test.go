package tasks_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

type alarm struct {
	tasks.Deadline
	rang chan mono.Time
}

func (a *alarm) Expire() { a.rang <- mono.Now() }

func set(s *tasks.Deadlines, at mono.Time) *alarm {
	a := &alarm{rang: make(chan mono.Time, 1)}
	s.Set(&a.Deadline, at, a)
	return a
}

func TestDeadlinesExpireInTheirOwnTimeOrWithTheGroup(t *testing.T) {
	g := tasks.NewGroup()
	s := tasks.NewDeadlines(g)
	distant, withdrawn := set(s, mono.Now().Add(time.Hour)), set(s, mono.Now().Add(time.Hour))
	for range 3 {
		at := mono.Now().Add(5 * time.Millisecond)
		soon := set(s, at)
		assert.GreaterOrEqual(t, <-soon.rang, at)
		assert.False(t, s.Withdraw(&soon.Deadline))
	}
	assert.Empty(t, distant.rang)
	assert.True(t, s.Withdraw(&withdrawn.Deadline))

	assert.True(t, g.Stop(t.Context(), errStopped))
	assert.Len(t, distant.rang, 1)
	assert.Empty(t, withdrawn.rang)
	<-set(s, mono.Now().Add(time.Hour)).rang
}
