// Package client tests how a client opens and closes, and what a hit allocates, on real servers.
package client
