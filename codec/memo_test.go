package codec

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMemoRemembersAndIsBounded(t *testing.T) {
	var m memo[int, int]
	calls := 0
	double := func(n int) int { calls++; return 2 * n }
	for n := range 3 * memoSize {
		m.get(n, double)
		require.Equal(t, 2*n, m.get(n, double))
	}
	require.Equal(t, 3*memoSize, calls)
	held := 0
	for range m.results.Range {
		held++
	}
	require.LessOrEqual(t, held, memoSize)
}
