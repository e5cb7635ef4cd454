package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"
)

const (
	readersPerPod = 4
	writersPerPod = 2
	writePause    = 100 * time.Millisecond

	// A reader stays on one key for a burst, so that reads fall on both sides of
	// an invalidation's return. It then pauses, or the servers would get no CPU.
	burstReads    = 512
	burstTime     = time.Millisecond
	burstsPerRest = 2
	chasePause    = 500 * time.Microsecond
	batchKeys     = 12
)

var errSourceFailed = errors.New("the source failed on purpose")

// method is how a write reaches the cache.
type method int

const (
	byKey method = iota
	byTag
	byRegion
	byFloor
	byValue
)

func (m method) setsFloor() bool { return m == byFloor || m == byValue }

// write is one commit: the keys that it changed and their new versions.
type write struct {
	how      method
	keys     []int
	versions []int64
}

// load reads the source first and dawdles afterwards, which is what makes a fill late.
func (p *pod) load(keys ...int) (versions []int64, err error) {
	p.state.loads.Add(1)
	for _, key := range keys {
		versions = append(versions, p.memory.load(key))
	}
	switch luck := rand.IntN(100); {
	case luck < 2:
		return versions, errSourceFailed
	case luck < 5:
		time.Sleep(25 * time.Millisecond)
	case luck < 25:
		time.Sleep(time.Millisecond)
	}
	return versions, nil
}

type reader struct {
	*pod
	checker checker
	random  *rand.Rand
}

func (r *reader) run(ctx context.Context) {
	for burst := 1; ctx.Err() == nil; burst++ {
		switch luck := r.random.IntN(10); {
		case luck == 0:
			r.readBatch(ctx)
		case luck < 4:
			r.readBurst(ctx, int(r.memory.lastPromised.Load()), burstReads)
		default:
			r.readBurst(ctx, r.random.IntN(keyCount), burstReads)
		}
		if burst%burstsPerRest == 0 {
			time.Sleep(time.Millisecond)
		}
	}
}

// chase reads only the key that another pod is about to write. It so holds a
// copy under a live fence when the invalidation returns, even on a slow machine.
func (r *reader) chase(ctx context.Context) {
	aim := &r.memory.pods[(r.Index+1)%podCount].aim
	for key := 0; ctx.Err() == nil; time.Sleep(chasePause) {
		next := int(aim.Load())
		r.readBurst(ctx, key, 1)
		key = next
	}
}

func (r *reader) readBurst(ctx context.Context, key int, reads int64) {
	// Judging a floor takes the outcome.
	detailed := lagging(key) || r.random.IntN(2) == 0
	var checked int64
	for began := time.Now(); checked < reads && time.Since(began) < burstTime; checked++ {
		expected := r.memory.expect(key)
		got, err := r.cache.get(ctx, key, detailed)
		if err != nil {
			r.failed(ctx, key, err)
			break
		}
		r.checker.check(expected, got)
	}
	r.state.reads.Add(checked)
}

func (r *reader) readBatch(ctx context.Context) {
	keys, expected := make([]int, batchKeys), make([]expectation, batchKeys)
	for i := range keys {
		keys[i] = r.random.IntN(currentKeys)
		expected[i] = r.memory.expect(keys[i])
	}
	answers, err := r.cache.getMany(ctx, keys)
	if err != nil {
		r.failed(ctx, keys[0], err)
	}
	for _, e := range expected {
		if got, ok := answers[e.key]; ok {
			r.checker.check(e, got)
			r.state.reads.Add(1)
		}
	}
}

func (r *reader) failed(ctx context.Context, key int, err error) {
	const mostLogged = 10
	if ctx.Err() == nil && !sourcesFault(key, err) && r.state.failedReads.Add(1) <= mostLogged {
		fmt.Fprintf(os.Stderr, "pod %d: the read of key %d failed: %v\n", r.Index, key, err)
	}
}

func (p *pod) keepWriting(ctx context.Context, random *rand.Rand, chased bool) {
	for ctx.Err() == nil {
		w := planWrite(random)
		if chased {
			p.state.aim.Store(int64(w.keys[0]))
		}
		time.Sleep(time.Duration(random.Int64N(int64(writePause))))
		for _, key := range w.keys {
			w.versions = append(w.versions, p.memory.commit(key))
		}
		if w.how == byValue && absent(w.keys[0], w.versions[0]) {
			w.how = byFloor
		}
		era := p.memory.era.Load()
		if err := p.cache.announce(ctx, w); err == nil {
			p.memory.promise(w, era)
		} else {
			p.state.failedWrites.Add(1)
		}
	}
}

func planWrite(random *rand.Rand) write {
	switch luck := random.IntN(200); {
	case luck < 1:
		return write{how: byRegion, keys: currentKeysFrom(0, 1)}
	case luck < 9:
		return write{how: byTag, keys: currentKeysFrom(random.IntN(tagCount), tagCount)}
	case luck < 20:
		return write{how: byKey, keys: random.Perm(currentKeys)[:3]}
	}
	return write{how: []method{byKey, byFloor, byValue}[random.IntN(3)], keys: []int{random.IntN(keyCount)}}
}

func currentKeysFrom(first, step int) (keys []int) {
	for key := first; key < currentKeys; key += step {
		keys = append(keys, key)
	}
	return keys
}
