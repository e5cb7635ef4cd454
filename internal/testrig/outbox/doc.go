// Package outbox holds the outbox's tests on real servers. They are here because whatever a module's tests import
// becomes a requirement of its users.
package outbox
