package main

import (
	"errors"
	"time"
)

// An invalidation removes the entries of keys 0 to n-1, and perhaps others.
type invalidation func(p *pod, n int) error

func oneKey(p *pod, _ int) error      { return p.invalidate(0) }
func allKeys(p *pod, n int) error     { return p.invalidateMany(0, n) }
func wholeRegion(p *pod, _ int) error { return p.invalidateRegion() }
func sharedTag(p *pod, _ int) error   { return p.invalidateTag(tagNames[0]) }

// invalidations times one call after another, with that many entries in Redis.
// All of them are live at the first call. Before each later call up to 1,000
// are loaded again, which also shows that the call before had removed them.
func invalidations(entries int, invalidate invalidation) scenario {
	return func(t *trial) error {
		const calls = 11
		entries := min(t.scaled(entries), entries)
		live := min(entries, 1000)
		if err := t.fill(entries); err != nil {
			return err
		}
		p, err := t.open()
		if err != nil {
			return err
		}
		if _, err := p.read(0); err != nil {
			return err
		}
		var done, pings tally
		for range calls {
			pings.timed(t.server.ping, 0)
			done.timed(func(int) (int64, error) { return 0, invalidate(p, live) }, 0)
			if err := t.reload(p, live); err != nil {
				return err
			}
		}
		t.figures[firstCall] = done.latencies[0]
		t.figures[p50], t.figures[roundTrip] = quantile(done.latencies, 0.5), quantile(pings.latencies, 0.5)
		t.countFailures(done)
		return pings.err
	}
}

// invalidationRate has many callers invalidate one cached key each at a time.
func invalidationRate(keys, callers int) scenario {
	return func(t *trial) error {
		keys := t.scaled(keys)
		if err := t.fill(keys); err != nil {
			return err
		}
		p, err := t.open()
		if err != nil {
			return err
		}
		invalidate := func(i int) (int64, error) { return 0, p.invalidate(i) }
		if err := once(64, keys, keys+64, invalidate).err; err != nil {
			return err
		}
		_, err = t.measure(func() tally { return once(callers, 0, keys, invalidate) })
		t.figures.drop(localShare, loads)
		return errors.Join(err, t.reload(p, min(keys, 100)))
	}
}

// reload reads keys 0 to n-1, none of which may still be cached.
func (t *trial) reload(p *pod, n int) error {
	time.Sleep(50 * time.Millisecond) // rueidisaside keeps its copy until the push arrives
	before := t.source.calls.Load()
	err := p.fill(n)
	if kept := int64(n) - (t.source.calls.Load() - before); kept > 0 {
		t.fault("%d of %d entries outlived their invalidation", kept, n)
	}
	return err
}
