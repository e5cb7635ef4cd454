package conformance

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/codec"
	"github.com/fencecache/fencecache/codec/protocodec"
	"github.com/fencecache/fencecache/internal/testrig/testlog"
)

// readOnAnotherPod caches a value on one pod and returns what another reads from Redis.
func readOnAnotherPod[V any](e *env, cfg fencecache.RegionConfig[int64, V], value V) V {
	e.t.Helper()
	first, second := region(e.t, e.pod(), "value", cfg), region(e.t, e.pod(), "value", cfg)
	require.NoError(e.t, first.Invalidate(e.t.Context(), 1))
	require.True(e.t, fetchWith(e.t, first, 1, gives(value)).Stored)
	got := fetchWith(e.t, second, 1, gives(value))
	require.Equal(e.t, fencecache.TierRedis, got.Tier)
	return got.Value
}

// faultyBytesCodec stores bytes, but does not decode "garbled" or encode "refused", and panics on decoding "fatal".
type faultyBytesCodec struct{}

func (faultyBytesCodec) Shape() string             { return "picky/1" }
func (faultyBytesCodec) Clone(value []byte) []byte { return bytes.Clone(value) }

func (faultyBytesCodec) Encode(value []byte) ([]byte, error) {
	if string(value) == "refused" {
		return nil, errors.New("refused")
	}
	return value, nil
}

func (faultyBytesCodec) Decode(data []byte) ([]byte, error) {
	switch string(data) {
	case "garbled":
		return nil, errors.New("garbled")
	case "fatal":
		panic("fatal")
	}
	return bytes.Clone(data), nil
}

type bytesConfig = fencecache.RegionConfig[int64, []byte]

func TestCodecsKeepValuesAndTellNilFromEmpty(t *testing.T) {
	type lists struct{ Nil, Empty, Full []string }
	asJSON, err := codec.JSON[lists]()
	require.NoError(t, err)
	onTwo(t, func(t *testing.T, e *env) {
		for _, value := range [][]byte{nil, {}, []byte("1|\x00;,\xff\r\n")} {
			require.Equal(t, value, readOnAnotherPod(e, bytesConfig{}, value))
			require.Equal(t, value, readOnAnotherPod(e, bytesConfig{Codec: faultyBytesCodec{}}, value))
		}
		for _, value := range []*wrapperspb.StringValue{nil, {}, wrapperspb.String("a|b")} {
			cfg := fencecache.RegionConfig[int64, *wrapperspb.StringValue]{Codec: protocodec.New[*wrapperspb.StringValue]()}
			got := readOnAnotherPod(e, cfg, value)
			require.True(t, proto.Equal(value, got))
			require.Equal(t, value == nil, got == nil)
		}
		value := lists{Empty: []string{}, Full: []string{"a|b"}}
		require.Equal(t, value, readOnAnotherPod(e, fencecache.RegionConfig[int64, lists]{}, value))
		require.Equal(t, value, readOnAnotherPod(e, fencecache.RegionConfig[int64, lists]{Codec: asJSON}, value))
		require.Contains(t, e.onlyEntry().text(), `{"Nil":null,"Empty":[],"Full":["a|b"]}`)
	})
}

func TestCompressionAndItsCap(t *testing.T) {
	large := bytes.Repeat([]byte("price "), 20_000)
	onTwo(t, func(t *testing.T, e *env) {
		cfg := bytesConfig{CompressAbove: 600}
		require.Equal(t, large[:600], readOnAnotherPod(e, cfg, large[:600]))
		require.True(t, strings.HasSuffix(e.onlyEntry().text(), string(large[:600])))
		require.Equal(t, large, readOnAnotherPod(e, cfg, large))
		require.Less(t, len(e.onlyEntry().text()), 1000)

		got := fetchWith(t, region(t, e.pod(), "value", bytesConfig{}), 1, gives([]byte(nil)))
		require.Equal(t, large, got.Value, "a pod that does not compress reads it too")

		client := e.pod()
		capped := region(t, client, "value", bytesConfig{CompressAbove: 600, MaxValueBytes: len(large) - 1})
		got = fetchWith(t, capped, 1, gives(large))
		require.Equal(t, large, got.Value)
		require.Equal(t, fencecache.TierSource, got.Tier)
		require.Equal(t, fencecache.FillTooLarge, got.Fill)
		require.EqualValues(t, 1, client.Stats().Regions["value"].Undecodable)
	})
}

func TestUndecodablePayloadIsReloadedOnceAndReported(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		for id, bad := range map[int64]string{1: "garbled", 2: "fatal"} {
			cfg, log := bytesConfig{Codec: faultyBytesCodec{}}, testlog.New(t)
			require.True(t, fetchWith(t, region(t, e.pod(), "value", cfg), id, gives([]byte(bad))).Stored)
			client := e.pod(logTo(log))
			r := region(t, client, "value", cfg)
			for range 3 {
				require.Equal(t, "good", string(fetchWith(t, r, id, gives([]byte("good"))).Value))
			}
			stats := client.Stats().Regions["value"]
			require.EqualValues(t, 1, stats.Loads)
			require.EqualValues(t, 1, stats.Undecodable)
			require.Contains(t, log.String(), "cannot be decoded")
		}
	})
}

func TestValueThatCannotBeStoredStillInvalidates(t *testing.T) {
	cfg := bytesConfig{Codec: faultyBytesCodec{}, MaxValueBytes: 10, Revision: func(v []byte) int64 { return int64(len(v)) }}
	onOne(t, func(t *testing.T, e *env) {
		r := region(t, e.pod(), "value", cfg)
		fetchWith(t, r, 1, gives([]byte("old")))
		_, err := r.SetIfNewer(t.Context(), 1, []byte("refused"))
		require.ErrorIs(t, err, fencecache.ErrUnencodable)
		require.Equal(t, "reloaded", string(fetchWith(t, r, 1, gives([]byte("reloaded"))).Value))

		large := []byte("over the size limit")
		stored, err := r.SetIfNewer(t.Context(), 1, large)
		require.NoError(t, err)
		require.False(t, stored)
		require.Equal(t, large, fetchWith(t, r, 1, gives(large)).Value)
	})
}
