package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

func compose(args ...string) (string, error) {
	// Not the test's context, which has ended by the time of "down".
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "./compose.sh", args...)
	cmd.Env = append(os.Environ(), fmt.Sprint("COMPOSE_PROJECT_NAME=fencecache-example-", os.Getpid()), "POD1_PORT=", "POD2_PORT=", "POD3_PORT=")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("compose %s: %w\n%s%s", args[0], err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func mustCompose(t *testing.T, args ...string) string {
	t.Helper()
	out, err := compose(args...)
	require.NoError(t, err)
	return out
}

func startPods(t *testing.T) []pod {
	t.Helper()
	// These two find out whether there are Docker and the images.
	require.NoError(t, testserver.New(t, testserver.Options{}).Close())
	testserver.PostgresURL(t)
	if _, err := compose("version"); err != nil {
		testserver.RequireStarted(t, fmt.Errorf("start Docker Compose: %w: %w", testserver.ErrUnavailable, err))
	}

	t.Cleanup(func() {
		if t.Failed() {
			t.Log(compose("logs", "--no-color"))
		}
		mustCompose(t, "down", "--volumes", "--rmi", "local")
	})
	mustCompose(t, "up", "-d")
	var pods []pod
	for _, name := range []string{"pod1", "pod2", "pod3"} {
		p := pod(mustCompose(t, "port", name, "8080"))
		require.Regexp(t, `^127\.0\.0\.1:\d+$`, string(p))
		poll.Await(t, name+" serves", p.serves)
		pods = append(pods, p)
	}
	return pods
}

// pod is an address on loopback.
type pod string

type response struct {
	status     int
	body, tier string
}

var client = &http.Client{Timeout: poll.Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// send returns status 0 if there is no answer.
func (p pod) send(method, path, body string) response {
	request, err := http.NewRequest(method, "http://"+string(p)+path, strings.NewReader(body))
	if err != nil {
		return response{body: err.Error()}
	}
	answer, err := client.Do(request)
	if err != nil {
		return response{body: err.Error()}
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if err != nil {
		return response{body: err.Error()}
	}
	return response{answer.StatusCode, strings.TrimSpace(string(text)), answer.Header.Get("Cache-Tier")}
}

func (p pod) get(path string) response { return p.send(http.MethodGet, path, "") }
func (p pod) serves() bool             { return p.get("/metrics").status == http.StatusOK }

// put also accepts 202, which a busy machine causes by making Redis miss a timeout.
func (p pod) put(t *testing.T, path, body string) (confirmed bool) {
	t.Helper()
	answer := p.send(http.MethodPut, path, body)
	require.Contains(t, []int{http.StatusNoContent, http.StatusAccepted}, answer.status, answer.body)
	return answer.status == http.StatusNoContent
}

func anvil(id, cents int) string {
	return fmt.Sprintf(`{"id":%d,"name":"Anvil","price_cents":%d}`, id, cents)
}

func awaitCached(t *testing.T, pods []pod, path, body string) {
	t.Helper()
	for _, p := range pods {
		poll.Await(t, path+" is cached as "+body, func() bool {
			answer := p.get(path)
			return answer.body == body && answer.tier != "source"
		})
	}
}

func TestServiceUnderCompose(t *testing.T) {
	pods := startPods(t)
	const acme, other = "/tenants/acme/products/1", "/tenants/other/products/1"

	t.Run("a write through one pod is read on the others", func(t *testing.T) {
		awaitCached(t, pods, acme, "no such product")
		confirmed := 0
		for cents := range 9 {
			if pods[cents%3].put(t, acme, anvil(1, cents)) {
				confirmed++
				for _, p := range pods {
					require.Equal(t, anvil(1, cents), p.get(acme).body)
				}
			}
			awaitCached(t, pods, acme, anvil(1, cents))
		}
		require.Positive(t, confirmed)
	})

	t.Run("a batch keeps its order and its tenant", func(t *testing.T) {
		pods[0].put(t, "/tenants/acme/products/2", anvil(2, 200))
		pods[0].put(t, other, anvil(1, 777))
		require.Equal(t, "["+anvil(2, 200)+","+anvil(1, 8)+"]", pods[1].get("/tenants/acme/products?ids=2,3,1").body)
		require.Equal(t, "["+anvil(1, 777)+"]", pods[2].get("/tenants/other/products?ids=2,3,1").body)
	})

	t.Run("bad input is refused", func(t *testing.T) {
		for _, answer := range []response{
			pods[0].get("/tenants/acme/products/x"),
			pods[0].get("/tenants/a%00b/products/1"),
			pods[0].get("/tenants/acme/products?ids=" + strings.Repeat("1,", maxBatch) + "1"),
			pods[0].send(http.MethodPut, acme, `{"name": "Anvil", "price": 1}`),
			pods[0].send(http.MethodPut, acme, anvil(1, -1)),
		} {
			require.Equal(t, http.StatusBadRequest, answer.status, answer.body)
		}
	})

	t.Run("a bare SQL update reaches every pod", func(t *testing.T) {
		awaitCached(t, pods, acme, anvil(1, 8))
		mustCompose(t, "exec", "-T", "postgres", "psql", "-c", "UPDATE products SET price_cents = 12000 WHERE tenant = 'acme'")
		awaitCached(t, pods, acme, anvil(1, 12000))
	})

	t.Run("a purge removes one tenant", func(t *testing.T) {
		// With the trigger off, only the tag can clear the entries.
		mustCompose(t, "exec", "-T", "postgres", "psql", "-c", "ALTER TABLE products DISABLE TRIGGER USER")
		awaitCached(t, pods, other, anvil(1, 777))
		require.Contains(t, []int{http.StatusNoContent, http.StatusAccepted}, pods[0].send(http.MethodDelete, "/tenants/acme", "").status)
		awaitCached(t, pods, acme, "no such product")
		require.Equal(t, "[]", pods[1].get("/tenants/acme/products?ids=1,2").body)
		require.Equal(t, anvil(1, 777), pods[2].get(other).body)
	})

	t.Run("metrics", func(t *testing.T) {
		for _, line := range []string{
			`fencecache_reads_total\{.*fencecache_region="product".*\} [1-9]`,
			`fencecache_outbox_rows_total\{.*fencecache_outcome="applied".*\} [1-9]`,
			`fencecache_outbox_backlog\{.*fencecache_outbox_state="pending".*\} 0$`,
			`fencecache_outbox_lag_seconds\{.*\} 0$`,
		} {
			var all string
			poll.Await(t, "a pod reports "+line, func() bool {
				all = pods[0].get("/metrics").body + pods[1].get("/metrics").body + pods[2].get("/metrics").body
				return regexp.MustCompile("(?m)^" + line).MatchString(all)
			})
			require.NotContains(t, all, "acme")
		}
	})

	t.Run("a stopping pod finishes its request", func(t *testing.T) {
		conn, err := net.Dial("tcp", string(pods[2]))
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(poll.Patience)))
		answers := bufio.NewReader(conn)
		exchange := func(text string) int {
			_, err := io.WriteString(conn, text)
			require.NoError(t, err)
			answer, err := http.ReadResponse(answers, nil)
			require.NoError(t, err)
			require.NoError(t, answer.Body.Close())
			return answer.StatusCode
		}
		body := anvil(1, 888)
		require.Equal(t, http.StatusContinue,
			exchange(fmt.Sprintf("PUT %s HTTP/1.1\r\nHost: pod\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", other, len(body))))

		stopped := make(chan error, 1)
		go func() {
			_, err := compose("stop", "pod3")
			stopped <- err
		}()
		poll.Await(t, "the pod takes no new request", func() bool { return !pods[2].serves() })
		require.Contains(t, []int{http.StatusNoContent, http.StatusAccepted}, exchange(body))
		require.NoError(t, <-stopped)
		require.Contains(t, mustCompose(t, "logs", "--no-color", "pod3"), "stopped cleanly")
		awaitCached(t, pods[:2], other, body)
	})
}
