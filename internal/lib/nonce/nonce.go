// Package nonce makes the random parts of envelopes, leases and generations.
package nonce

import (
	"encoding/base64"
	"encoding/binary"
	"math/rand/v2"
)

// Len is the length of a nonce: 48 random bits in URL-safe base64.
const Len = 8

// Append adds a nonce to dst. Nonces must be unlike each other, not secret.
func Append(dst []byte) []byte {
	var random [8]byte
	binary.LittleEndian.PutUint64(random[:], rand.Uint64())
	return base64.RawURLEncoding.AppendEncode(dst, random[:Len*6/8])
}

// New returns a nonce.
func New() string {
	var text [Len]byte
	return string(Append(text[:0]))
}
