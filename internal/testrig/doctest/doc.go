// Package doctest checks the Markdown pages: their Go code compiles, and their links lead somewhere.
package doctest
