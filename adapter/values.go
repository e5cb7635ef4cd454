package adapter

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"reflect"

	"github.com/fencecache/fencecache/codec"
	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

// Shared reports whether Clone returns its argument.
func (s *Store[K, V]) Shared() bool { return s.shared }

// Clone returns a value that is safe to give to a caller.
func (s *Store[K, V]) Clone(value V) V {
	if s.shared {
		return value
	}
	return s.cfg.Codec.Clone(value)
}

// Detach returns a value that shares no memory with its argument, if the codec can make one.
func (s *Store[K, V]) Detach(value V) V {
	if data, err := s.encode(value); err == nil {
		if decoded, err := s.decode(data); err == nil {
			return decoded
		}
	}
	return copied(s.cfg.Codec.Clone, value)
}

// DetachKey returns a key that shares no memory with its argument.
func (s *Store[K, V]) DetachKey(key K) K { return copied(s.detachKey, key) }

// copied returns the original if users' code panics on it.
func copied[T any](clone func(T) T, original T) T {
	if fresh, err := guarded(clone, original); err == nil {
		return fresh
	}
	return original
}

// Equal reports whether a hit on cached is as good as a hit on loaded would be.
func (s *Store[K, V]) Equal(cached, loaded V) bool {
	want, errLoaded := s.encode(loaded)
	have, errCached := s.encode(cached)
	if errLoaded != nil || errCached != nil {
		return false
	}
	return bytes.Equal(have, want) && (have == nil) == (want == nil) || reflect.DeepEqual(cached, s.Detach(loaded))
}

// guarded calls users' code, which often runs on the library's goroutines.
func guarded[A, R any](fn func(A) R, arg A) (_ R, err error) {
	defer executor.Catch(&err)
	return fn(arg), nil
}

func (s *Store[K, V]) encode(value V) (_ []byte, err error) {
	defer executor.Catch(&err)
	return s.cfg.Codec.Encode(value)
}

func (s *Store[K, V]) decode(data []byte) (_ V, err error) {
	defer executor.Catch(&err)
	return s.cfg.Codec.Decode(data)
}

func (s *Store[K, V]) revision(value V) (revision envelope.Revision, err error) {
	if s.cfg.Revision != nil {
		revision.N, err = guarded(s.cfg.Revision, value)
		revision.Set = err == nil
	}
	return revision, err
}

// pack encodes a value, or reports and logs why it cannot be stored.
func (s *Store[K, V]) pack(id string, value V) (data []byte, refusal FillOutcome, err error) {
	if data, err = s.encode(value); err != nil {
		cause := slog.String("error_type", telemetry.ErrorType(err))
		if named, ok := errors.AsType[*codec.ValueError](err); ok {
			cause = slog.String("problem", named.Path+" "+named.Problem)
		}
		s.log.Entry("fencecache: a value cannot be encoded and is not cached", id, cause)
		return nil, executor.FillUnencodable, fmt.Errorf("%w: %w", ErrUnencodable, err)
	}
	if !s.format.Fits(data) {
		s.log.Entry("fencecache: a value is over MaxValueBytes and is not cached", id, slog.Int("bytes", len(data)), slog.Int("limit", s.cfg.MaxValueBytes))
		return nil, executor.FillTooLarge, nil
	}
	return data, executor.FillNone, nil
}

// adopter is a codec whose values can be the reply's own memory.
type adopter[V any] interface{ Adopt(data []byte) V }

// unpack decodes this shape's value from an envelope's body.
func (s *Store[K, V]) unpack(body string) (value V, err error) {
	// Adopting saves a copy and keeps the whole reply alive, so it is for data that is large and nearly all of it.
	const leastAdopted = 2 << 10
	data, err := s.format.Find(body)
	if err != nil {
		return value, err
	}
	if s.adopter != nil && len(data) >= max(leastAdopted, len(body)-len(body)/16) {
		return s.adopter.Adopt(data), nil
	}
	return s.decode(data)
}
