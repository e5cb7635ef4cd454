package testserver

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	dockercontainer "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/log"
)

const (
	// workDir holds every file of a container's servers, in memory.
	workDir = "/tmp"

	scriptTimeout = time.Minute
	statusMarker  = "\n--exit status "
)

type containerSpec struct {
	image       image
	user        string
	ports       []int
	hostNetwork bool
}

// container is a Docker container whose first process is a shell that reads from this process. A fault therefore
// costs one round trip instead of a "docker exec", and when this process dies the shell ends and Docker removes
// the container.
type container struct {
	// bindIP is where a server must listen to be reached on the host's loopback, and nowhere else on the host.
	bindIP string

	handle *testcontainers.DockerContainer
	mu     sync.Mutex
	shell  client.HijackedResponse
}

func startContainer(ctx context.Context, spec containerSpec) (*container, error) {
	docker, err := connectDocker(ctx)
	if err != nil {
		return nil, err
	}
	defer docker.Close()
	if err := ensureImage(ctx, docker, spec.image); err != nil {
		return nil, err
	}

	c := &container{bindIP: "0.0.0.0"}
	networking := publish(spec.ports)
	if spec.hostNetwork && runtime.GOOS == "linux" {
		c.bindIP = loopback
		networking = func(host *dockercontainer.HostConfig) { host.NetworkMode = "host" }
	}
	c.handle, err = testcontainers.Run(ctx, spec.image.name(),
		testcontainers.WithNoStart(),
		testcontainers.WithLogger(log.NewNoopLogger()),
		testcontainers.WithEntrypoint("sh", "-s"),
		testcontainers.WithTmpfs(map[string]string{workDir: "mode=1777"}),
		testcontainers.WithExposedPorts(portSpecs(spec.ports)...),
		testcontainers.WithConfigModifier(func(config *dockercontainer.Config) {
			config.User, config.WorkingDir = spec.user, workDir
			config.OpenStdin, config.StdinOnce = true, true
		}),
		testcontainers.WithHostConfigModifier(func(host *dockercontainer.HostConfig) {
			host.AutoRemove = true
			networking(host)
		}),
	)
	if err == nil {
		err = c.attachAndStart(ctx, docker)
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func portSpecs(ports []int) []string {
	specs := make([]string, len(ports))
	for i, port := range ports {
		specs[i] = strconv.Itoa(port) + "/tcp"
	}
	return specs
}

func publish(ports []int) func(*dockercontainer.HostConfig) {
	return func(host *dockercontainer.HostConfig) {
		host.PortBindings = network.PortMap{}
		for _, spec := range portSpecs(ports) {
			port := network.MustParsePort(spec)
			host.PortBindings[port] = []network.PortBinding{{HostIP: netip.MustParseAddr(loopback), HostPort: port.Port()}}
		}
	}
}

func (c *container) attachAndStart(ctx context.Context, docker *testcontainers.DockerClient) error {
	attached, err := docker.ContainerAttach(ctx, c.handle.ID,
		client.ContainerAttachOptions{Stream: true, Stdin: true, Stdout: true})
	if err != nil {
		return fmt.Errorf("attach to container: %w", err)
	}
	c.shell = attached.HijackedResponse
	return c.handle.Start(ctx)
}

// run executes a script in the container's shell and returns its output. A script that has begun is not
// interrupted by ctx, because its output would be taken for the next one's.
func (c *container) run(ctx context.Context, script string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if err := c.shell.Conn.SetDeadline(time.Now().Add(scriptTimeout)); err != nil {
		return "", err
	}
	if _, err := fmt.Fprintf(c.shell.Conn, "{ %s\n} </dev/null 2>&1; echo \"%s$?\"\n", script, statusMarker); err != nil {
		return "", fmt.Errorf("write to container: %w", err)
	}

	var received bytes.Buffer
	for {
		if err := readFrame(&received, c.shell.Reader); err != nil {
			return "", fmt.Errorf("read from container: %w", err)
		}
		output, status, _ := strings.Cut(received.String(), statusMarker)
		if status == "0\n" {
			return strings.TrimSpace(output), nil
		}
		if strings.HasSuffix(status, "\n") {
			return "", fmt.Errorf("%s: exit status %s%s", script, status, output)
		}
	}
}

// readFrame copies one frame of a Docker stream: an 8-byte header that ends in the length, then the data.
func readFrame(dst io.Writer, src io.Reader) error {
	var header [8]byte
	if _, err := io.ReadFull(src, header[:]); err != nil {
		return err
	}
	_, err := io.CopyN(dst, src, int64(binary.BigEndian.Uint32(header[4:])))
	return err
}

func (c *container) writeFile(ctx context.Context, name, content string) error {
	_, err := c.run(ctx, "printf %s "+quote(content)+" >"+quote(name))
	return err
}

// explain adds the end of each server's log to err.
func (c *container) explain(ctx context.Context, err error) error {
	logs, logErr := c.run(context.WithoutCancel(ctx), "tail -n 15 *.log")
	if logErr != nil {
		return err
	}
	return fmt.Errorf("%w\n%s", err, logs)
}

func (c *container) close() error {
	err := testcontainers.TerminateContainer(c.handle, testcontainers.StopTimeout(0))
	if c.shell.Conn != nil {
		c.shell.Close()
	}
	return err
}

// quote joins words into a command line that the shell splits into exactly those words.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
