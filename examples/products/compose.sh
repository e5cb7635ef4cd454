#!/bin/sh
# Runs Docker Compose on the example, and builds the service before "up":
#
#   ./compose.sh up
#   ./compose.sh down
set -eu
cd "$(dirname "$0")"

if [ "${1-}" = up ]; then
	shift
	set -- up --build "$@"
	CGO_ENABLED=0 GOOS=linux GOARCH=$(docker version --format '{{.Server.Arch}}') go build -o .build/products .
fi

if docker compose version >/dev/null 2>&1; then
	exec docker compose "$@"
fi
exec docker-compose "$@"
