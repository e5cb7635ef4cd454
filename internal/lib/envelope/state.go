package envelope

// A generation key holds token|primary|expiry; see lua/lib/generation.lua.
const (
	tokenLen   = 12
	primaryLen = 16
)

// Generations is the number of generations that e depends on.
func (e *Envelope) Generations() int { return (len(e.Generation) + tokenLen - 1) / tokenLen }

// Current counts how many of e's generations, from the first, still stand: the
// key holds e's token, minted by this primary. stored gives the values of n generation keys.
func (e *Envelope) Current(primary string, n int, stored func(i int) string) int {
	for i := range n {
		value, rest := stored(i), e.Generation[min(i*tokenLen, len(e.Generation)):]
		if len(value) <= tokenLen+primaryLen || len(rest) < tokenLen ||
			value[:tokenLen] != rest[:tokenLen] || value[tokenLen+1:][:primaryLen] != primary {
			return i
		}
	}
	return n
}

// State is what an envelope stands for while its generations stand.
type State uint8

// The states.
const (
	Unfilled State = iota // a placeholder
	Expired
	NotToCache
	NotFound
	Stale
	Fresh
)

// State is e's state at a time.
func (e *Envelope) State(now Millis) State {
	switch {
	case e.Kind == Placeholder:
		return Unfilled
	case e.Hard <= now:
		return Expired
	case e.Kind == Uncacheable:
		return NotToCache
	case e.Kind == Absence:
		return NotFound
	case e.Soft <= now:
		return Stale
	}
	return Fresh
}
