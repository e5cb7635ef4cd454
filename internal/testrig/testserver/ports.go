package testserver

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const (
	loopback = "127.0.0.1"

	// The range lies below the ephemeral ports, so no outgoing connection takes the port of a node that is down.
	firstPort  = 20000
	blockSize  = 16
	blockCount = 750
)

// portBlock is a run of free ports. Listening on its first port keeps other test processes out of the rest.
type portBlock struct {
	lock net.Listener
	base int
}

func reservePorts(ctx context.Context) (block portBlock, err error) {
	for _, i := range rand.Perm(blockCount) {
		if block, err = reserveBlock(ctx, firstPort+i*blockSize); err == nil {
			return block, nil
		}
	}
	return portBlock{}, fmt.Errorf("find free ports: %w", err)
}

func reserveBlock(ctx context.Context, base int) (portBlock, error) {
	var config net.ListenConfig
	lock, err := config.Listen(ctx, "tcp", address(base))
	if err != nil {
		return portBlock{}, err
	}
	for port := base + 1; port < base+blockSize; port++ {
		probe, err := config.Listen(ctx, "tcp", address(port))
		if err != nil {
			_ = lock.Close()
			return portBlock{}, err
		}
		_ = probe.Close()
	}
	return portBlock{lock: lock, base: base}, nil
}

// first returns n ports for clients to connect to, at most half a block.
func (b portBlock) first(n int) []int {
	ports := make([]int, n)
	for i := range ports {
		ports[i] = b.base + 1 + i
	}
	return ports
}

func (b portBlock) release() error { return b.lock.Close() }

// busPort is the Cluster bus port of the node on port, in the second half of its block.
func busPort(port int) int { return port + blockSize/2 }

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
