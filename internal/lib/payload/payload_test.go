package payload_test

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/lib/payload"
)

const limit = 1 << 16

func TestRoundTripCompressesOnlyWhatShrinks(t *testing.T) {
	noise := make([]byte, 1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	format := payload.NewFormat("shape", 100, limit)
	for _, c := range []struct {
		data []byte
		form string
	}{{nil, "n"}, {[]byte{}, "p"}, {make([]byte, 100), "p"}, {make([]byte, 101), "s"}, {noise, "p"}, {make([]byte, limit), "s"}} {
		body := string(format.Append(nil, c.data))
		assert.Equal(t, c.form, body[6:7])
		got, err := format.Find(body)
		require.NoError(t, err)
		assert.Equal(t, c.data, got)
	}
}

func TestDecompressionStopsAtTheLimit(t *testing.T) {
	writer, reader := payload.NewFormat("shape", 1, 2*limit), payload.NewFormat("shape", 0, limit)
	_, err := reader.Find(string(writer.Append(nil, make([]byte, limit+1))))
	require.ErrorIs(t, err, payload.ErrTooLarge)
}

func TestAnEntryKeepsItsNewestShapes(t *testing.T) {
	const shapes = payload.MaxVariants + 2
	var body string
	formats := make([]payload.Format, shapes)
	for i := range formats {
		formats[i] = payload.NewFormat(strconv.Itoa(i), 0, limit)
		body = string(formats[i].Append([]byte(payload.Kept(body)), []byte{byte(i)}))
	}
	for i, format := range formats {
		got, err := format.Find(body)
		if i < shapes-payload.MaxVariants {
			require.ErrorIs(t, err, payload.ErrOtherShape)
		} else {
			require.NoError(t, err)
			assert.Equal(t, []byte{byte(i)}, got)
		}
	}
}

func TestACutBodyIsNeverAShorterValue(t *testing.T) {
	format := payload.NewFormat("shape", 0, limit)
	body := string(format.Append(nil, make([]byte, 200)))
	for n := 1; n < len(body); n++ {
		_, err := format.Find(body[:n])
		require.ErrorIs(t, err, payload.ErrFraming, n)
	}
}

func FuzzFind(f *testing.F) {
	format := payload.NewFormat("shape", 8, limit)
	for _, data := range [][]byte{nil, {}, []byte("short"), bytes.Repeat([]byte("ab"), 50)} {
		f.Add(string(format.Append(nil, data)))
	}
	f.Fuzz(func(t *testing.T, body string) {
		data, _ := format.Find(body)
		require.LessOrEqual(t, len(data), max(limit, len(body)))
		require.LessOrEqual(t, len(payload.Kept(body)), len(body))
	})
}
