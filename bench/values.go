package main

import (
	"errors"
	"reflect"
	"strconv"
	"strings"
)

var errWrongValue = errors.New("wrong value")

// A check takes the value that came back for key i, and gives its version or errWrongValue.
type check[V any] func(value V, i int) (version int64, err error)

// A valueKind makes the values of a workload, and recognises them.
type valueKind[V any] struct {
	// bytes is about the size of a value's data.
	bytes int
	build func(i int, version int64) V
	// glance is cheap enough for every read.
	glance check[V]
	// equal defaults to reflect.DeepEqual.
	equal func(a, b V) bool
}

// inspect compares every field.
func (k valueKind[V]) inspect(value V, i int) (int64, error) {
	version, err := k.glance(value, i)
	want := k.build(i, version)
	if k.equal != nil {
		return version, errors.Join(err, expect(k.equal(value, want)))
	}
	return version, errors.Join(err, expect(reflect.DeepEqual(value, want)))
}

func expect(right bool) error {
	if !right {
		return errWrongValue
	}
	return nil
}

const longestText = 1 << 20

// corpus is made-up prose with a natural spread of words, and some numbers. It compresses about as English does.
var corpus = func() string {
	const letters = "eeeeeetttttaaaaoooiiinnnsssrrrhhllddccumfpgwybvkx"
	random := seeded()
	words := make([]string, 20_000)
	for rank := range words {
		word := make([]byte, 2+len(strconv.Itoa(rank))+random.IntN(4))
		for i := range word {
			word[i] = letters[random.IntN(len(letters))]
		}
		words[rank] = string(word)
	}
	var text strings.Builder
	for n, rank := range zipf(len(words)) {
		text.WriteString(words[rank] + " ")
		if n%12 == 0 {
			text.WriteString(strconv.Itoa(random.IntN(100_000)) + ". ")
		}
	}
	return text.String()[:2*longestText]
}()

// excerpt is size bytes of text that depend on n. It allocates nothing, so that the source is cheap.
func excerpt(n, size int) string {
	at := uint(n) * 7919 % longestText
	return corpus[at : at+uint(size)]
}

func texts(size int) valueKind[string] {
	return valueKind[string]{
		bytes: size,
		build: func(i int, _ int64) string { return excerpt(i, size) },
		glance: func(value string, i int) (int64, error) {
			return 0, expect(len(value) == size && value[:16] == excerpt(i, 16))
		},
	}
}

// A product holds 250 bytes of data, and nothing that a caller could change.
type product struct {
	ID          int64  `json:"id"`
	Version     int64  `json:"version"`
	Price       int64  `json:"price"`
	UpdatedAt   int64  `json:"updated_at"`
	Stock       int32  `json:"stock"`
	Active      bool   `json:"active"`
	SKU         string `json:"sku"`
	Name        string `json:"name"`
	Description string `json:"description"`
}

const descriptionBytes = 161

var products = valueKind[product]{
	bytes: 250,
	build: func(i int, version int64) product {
		return product{
			ID: int64(i), Version: version, Price: int64(i*7919%90_000) + 999 + version, UpdatedAt: 1_750_000_000 + int64(i)*37,
			Stock: int32(i % 1000), Active: i%10 != 0,
			SKU: excerpt(3*i, 12), Name: excerpt(3*i+1, 40), Description: excerpt(3*i+2, descriptionBytes),
		}
	},
	glance: func(p product, i int) (int64, error) {
		return p.Version, expect(p.ID == int64(i) && len(p.Description) == descriptionBytes)
	},
}

// A listing has slices and a map, so each caller must get a copy.
type listing struct {
	ID         int64             `json:"id"`
	Name       string            `json:"name"`
	Prices     []int64           `json:"prices"`
	Images     []string          `json:"images"`
	Attributes map[string]string `json:"attributes"`
}

var listings = valueKind[listing]{
	bytes: 250,
	build: func(i int, _ int64) listing {
		return listing{
			ID: int64(i), Name: excerpt(i, 40),
			Prices:     []int64{int64(i) + 999, int64(i) + 1999, int64(i) + 4999, int64(i) + 9999},
			Images:     []string{excerpt(i+1, 32), excerpt(i+2, 32), excerpt(i+3, 32)},
			Attributes: map[string]string{"brand": excerpt(i+4, 14), "colour": excerpt(i+5, 10), "material": excerpt(i+6, 18), "size": excerpt(i+7, 9)},
		}
	},
	glance: func(l listing, i int) (int64, error) {
		return 0, expect(l.ID == int64(i) && len(l.Images) == 3 && len(l.Attributes) == 4)
	},
}
