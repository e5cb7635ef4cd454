// Package imports checks what a service takes on by importing the library or the outbox.
package imports
