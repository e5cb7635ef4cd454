// Package testserver starts Redis, Valkey and PostgreSQL servers for tests and benchmarks, and injects faults.
//
// Tests call [New] and [PostgresURL]; programs call [Start] and [StartPostgres].
//
// A deployment is one container, with each node a process on a port that has the same number on the host's loopback.
// So the addresses that Cluster and Sentinel hand out are right on both sides. A container ends with the process that
// started it, even if that process is killed.
//
// The official images are the default. These variables name others, such as the ones that .ci/images builds:
//
//	FENCECACHE_TEST_REDIS7_IMAGE
//	FENCECACHE_TEST_REDIS8_IMAGE
//	FENCECACHE_TEST_VALKEY8_IMAGE
//	FENCECACHE_TEST_POSTGRES_IMAGE
package testserver
