package envelope_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/envelope/envelopetest"
)

func TestGolden(t *testing.T) {
	for _, c := range envelopetest.Golden(t) {
		assert.Equal(t, c.Want(), envelopetest.Read(c.Raw), c.Name)
	}
}

// FuzzParse checks that whatever parses is written back with the same meaning, under a new token.
func FuzzParse(f *testing.F) {
	for _, c := range envelopetest.Golden(f) {
		f.Add(c.Raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		var e, again envelope.Envelope
		if e.Parse(raw) != nil {
			require.Zero(t, e, "a refused text must leave no token to record against")
			return
		}
		require.True(t, strings.HasPrefix(raw, e.Token+e.Owner+","))
		require.True(t, strings.HasSuffix(raw, ";"+e.Body))

		require.NoError(t, again.Parse(string(e.AppendHead(nil))+e.Body))
		require.NotEqual(t, e.Token, again.Token)
		e.Token, e.Owner, e.Leased = again.Token, "", 0
		require.Equal(t, e, again)
	})
}

func TestFloorLastsWithItsValueOrUntilKeep(t *testing.T) {
	seven := envelope.Revision{N: 7, Set: true}
	value := envelope.Envelope{Kind: envelope.Value, Revision: seven, Hard: 200, Keep: 100}
	assert.Equal(t, seven, value.Floor(150))
	assert.EqualValues(t, 200, value.FloorEnd())

	marker := envelope.Envelope{Kind: envelope.Placeholder, Revision: seven, Hard: 200, Keep: 100}
	assert.Equal(t, seven, marker.Floor(99))
	assert.Zero(t, marker.Floor(100))
	assert.EqualValues(t, 100, marker.FloorEnd())
}

func TestUnsetRevisionIsNotZero(t *testing.T) {
	unset, zero, negative := envelope.Revision{}, envelope.Revision{Set: true}, envelope.Revision{N: -1, Set: true}
	assert.True(t, negative.Below(zero))
	assert.False(t, zero.Below(zero))
	assert.False(t, negative.Below(unset))
	assert.Equal(t, negative, unset.Max(negative))
	assert.Equal(t, negative, negative.Max(unset))
	assert.Equal(t, zero, negative.Max(zero))
}

func TestAGenerationNeedsTheTokenAndThePrimary(t *testing.T) {
	const token, primary = "AbCdEf012-_9", "0123456789abcdef"
	const stored = token + "|" + primary + "|1800000000000"
	current := func(stored, primary, generation string) int {
		return (&envelope.Envelope{Generation: generation}).Current(primary, 2, func(int) string { return stored })
	}
	assert.Equal(t, 2, current(stored, primary, token+token))
	assert.Equal(t, 1, current(stored, primary, token+"next"))
	assert.Equal(t, 1, current(stored, primary, token))

	for name, args := range map[string][3]string{
		"another primary": {stored, "fedcba9876543210", token},
		"another token":   {stored, primary, "abCdEf012-_9"},
		"no key":          {"", primary, token},
		"a short key":     {stored[:28], primary, token},
		"a floor marker":  {stored, primary, "-"},
	} {
		assert.Zero(t, current(args[0], args[1], args[2]), name)
	}
}
