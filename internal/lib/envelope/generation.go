package envelope

// A generation key holds token|primary|expiry; see lua/lib/generation.lua.
const (
	tokenLen   = 12
	primaryLen = 16
)

// Covers takes the value of the next generation key that an entry depends on,
// and what is left of the entry's generation field. It reports whether the
// field goes on with that key's token, minted by this primary, and returns
// the remainder.
func Covers(stored, primary, generation string) (rest string, ok bool) {
	if len(stored) <= tokenLen+primaryLen || len(generation) < tokenLen {
		return "", false
	}
	return generation[tokenLen:], stored[:tokenLen] == generation[:tokenLen] && stored[tokenLen+1:][:primaryLen] == primary
}
