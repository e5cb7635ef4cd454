package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
)

// ErrUnavailable means that this machine cannot run a server, for want of Docker or of its image.
var ErrUnavailable = errors.New("server unavailable")

// connectDocker returns a client of a daemon that answers.
func connectDocker(ctx context.Context) (docker *testcontainers.DockerClient, err error) {
	defer func() {
		// testcontainers panics when it finds no daemon.
		if r := recover(); r != nil {
			err = fmt.Errorf("%w: Docker is not running: %v", ErrUnavailable, r)
		}
	}()

	// Containers remove themselves, so the reaper would only be one more image to find.
	if err := os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true"); err != nil {
		return nil, err
	}
	if docker, err = testcontainers.NewDockerClientWithOpts(ctx); err == nil {
		if _, err = docker.Ping(ctx, client.PingOptions{}); err == nil {
			return docker, nil
		}
		_ = docker.Close()
	}
	return nil, fmt.Errorf("%w: Docker is not running: %w", ErrUnavailable, err)
}

var (
	pullMu      sync.Mutex
	failedPulls = map[string]error{}
)

// ensureImage pulls a missing image, and tries only once per process: testcontainers would retry an unreachable
// registry for minutes in every test.
func ensureImage(ctx context.Context, docker *testcontainers.DockerClient, img image) error {
	name := img.name()
	pullMu.Lock()
	defer pullMu.Unlock()
	if err := failedPulls[name]; err != nil {
		return err
	}
	if _, err := docker.ImageInspect(ctx, name); err == nil {
		return nil
	}

	pull, err := docker.ImagePull(ctx, name, client.ImagePullOptions{})
	if err == nil {
		err = pull.Wait(ctx)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	failedPulls[name] = fmt.Errorf(`%w: cannot pull %s (set %s, or build local images with eval "$(.ci/images)"): %w`,
		ErrUnavailable, name, img.variable, err)
	return failedPulls[name]
}
