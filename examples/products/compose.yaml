# Start this with ./compose.sh up. The data is in memory, and only the pods are published, on loopback.
x-pod: &pod
  build: .
  environment:
    LISTEN: ":8080"
    FENCECACHE_DATABASE_URL: postgres://postgres@postgres/postgres?sslmode=disable
    FENCECACHE_URL: redis://redis:6379
    FENCECACHE_NAMESPACE: example:products
    FENCECACHE_SECRET: only-for-this-example
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
  stop_grace_period: 25s

services:
  pod1:
    <<: *pod
    ports: ["127.0.0.1:${POD1_PORT-8081}:8080"]
  pod2:
    <<: *pod
    ports: ["127.0.0.1:${POD2_PORT-8082}:8080"]
  pod3:
    <<: *pod
    ports: ["127.0.0.1:${POD3_PORT-8083}:8080"]

  redis:
    image: ${FENCECACHE_TEST_REDIS7_IMAGE:-redis:7.0}
    command: [redis-server, --save, "", --protected-mode, "no"]
    healthcheck: { test: [CMD, redis-cli, ping], interval: 1s, retries: 60 }

  postgres:
    image: ${FENCECACHE_TEST_POSTGRES_IMAGE:-postgres:15}
    user: postgres
    tmpfs: ["/tmp:mode=1777"]
    stop_signal: SIGINT
    # Spelled out, so that any image with Debian's PostgreSQL packages will do.
    entrypoint:
      - sh
      - -ec
      - |
        for dir in /usr/lib/postgresql/*/bin; do PATH=$$dir:$$PATH; done
        initdb --pgdata=/tmp/data --auth=trust --encoding=UTF8 --no-locale --no-sync >/dev/null
        echo 'host all all samenet trust' >>/tmp/data/pg_hba.conf
        exec postgres -D /tmp/data -h '*' -k /tmp
    environment: { PGHOST: 127.0.0.1 }
    healthcheck: { test: [CMD, pg_isready], interval: 1s, retries: 60 }
