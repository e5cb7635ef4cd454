package faults

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/coordination"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

const childVariable = "FENCECACHE_FAULTS_CHILD"

func TestMain(m *testing.M) {
	if url, namespace, ok := strings.Cut(os.Getenv(childVariable), " "); ok {
		if err := serveParent(defaults(url, namespace)); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// serveParent reads key 0 for each line of input. The parent is its source too.
func serveParent(s settings) error {
	client, err := fencecache.Open(context.Background(), s.client)
	if err != nil {
		return err
	}
	defer client.Close()
	region, err := fencecache.NewRegion(client, regionName, s.region)
	if err != nil {
		return err
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		result, err := region.Fetch(context.Background(), 0, func(context.Context, int) (version int64, err error) {
			fmt.Println("loading")
			input.Scan()
			_, err = fmt.Sscan(input.Text(), &version)
			return version, err
		})
		if err != nil {
			return err
		}
		fmt.Println(result.Value, result.Tier, result.Stored)
	}
	return nil
}

// child is a pod in a process of its own.
type child struct {
	*os.Process
	world  *world
	input  io.Writer
	output *bufio.Scanner
}

func (w *world) spawn() *child {
	cmd := exec.CommandContext(w.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+w.servers.URL+" "+w.namespace), os.Stderr
	input, err := cmd.StdinPipe()
	w.must(err)
	output, err := cmd.StdoutPipe()
	w.must(err)
	w.must(cmd.Start())
	w.Cleanup(func() { _ = cmd.Wait() })
	return &child{Process: cmd.Process, world: w, input: input, output: bufio.NewScanner(output)}
}

func (c *child) say(line string) {
	_, err := fmt.Fprintln(c.input, line)
	c.world.must(err)
}

func (c *child) hear() string {
	require.True(c.world, c.output.Scan(), "the child has ended")
	return c.output.Text()
}

func (c *child) ask(line string) string {
	c.say(line)
	return c.hear()
}

// stop returns once the signal has taken effect.
func (c *child) stop() {
	c.world.must(c.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(c.Pid, nil, syscall.WUNTRACED, nil)
	c.world.must(err)
}

func TestAKilledPodsLeaseIsTakenOver(t *testing.T) {
	t.Parallel()
	require.Less(t, coordination.Term, 2*time.Second)
	w := newWorld(t, start(t, testserver.Options{}))
	c, heir := w.spawn(), w.open()
	require.Equal(t, "loading", c.ask("read"))
	w.must(c.Kill())

	killed := time.Now()
	assert.True(t, heir.read(0).Stored)
	t.Log("taken over after", time.Since(killed))
	// A pod that never gets the lease loads only after LeaseWait, which is far longer.
	assert.Less(t, time.Since(killed), 3*coordination.Term)
	assert.Positive(t, heir.client.Stats().Regions[regionName].LeasesClaimed)
}

func TestAStoppedPodServesNothingOld(t *testing.T) {
	t.Parallel()
	servers := start(t, testserver.Options{})
	for name, announce := range announcements {
		t.Run("with a copy/"+name, func(t *testing.T) {
			w := newWorld(t, servers)
			c, writer := w.spawn(), w.open()
			writer.warm(0)
			poll.Await(w, "the child has a copy", func() bool { return c.ask("read") == "1 local false" })

			c.stop()
			writer.write(announce, 0)
			writer.read(0)
			// The request is waiting when the child wakes, and races with the push.
			c.say("read")
			w.must(c.Signal(syscall.SIGCONT))
			assert.Equal(t, "2 redis false", c.hear())
		})
	}
	t.Run("in a load", func(t *testing.T) {
		w := newWorld(t, servers)
		c, writer := w.spawn(), w.open()
		require.Equal(t, "loading", c.ask("read"))

		c.stop()
		c.say("1")
		writer.write(announcements["Invalidate"], 0)
		w.must(c.Signal(syscall.SIGCONT))
		assert.Equal(t, "1 source false", c.hear(), "its read began before the write, but must not be stored")
		writer.warm(0)
	})
}
