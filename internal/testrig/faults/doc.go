// Package faults holds the tests that put real servers through one fault at a
// time. Package chaos checks the same promises under many faults at once.
package faults
