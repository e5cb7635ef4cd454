// Package conformance is one black-box suite that runs on every kind of server:
// miniredis; Redis 7.0, Redis 8 and Valkey 8 as standalone, Cluster and Sentinel;
// and with TLS, a least-privilege account, tracking denied and INFO denied.
package conformance
