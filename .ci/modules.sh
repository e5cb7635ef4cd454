# shellcheck shell=bash
# What the scripts that manage the modules share. Sourcing it moves to the top of the checkout.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly library=github.com/fencecache/fencecache

# The directories of the modules, each after those that it requires.
readonly modules=(. outbox internal/testrig cmd/fencecache examples bench)

scratch=$(mktemp -d)
readonly scratch
remove_scratch() {
	chmod -R u+w "$scratch" # a module cache is read-only
	rm -rf "$scratch"
}
trap remove_scratch EXIT

# These scripts look at each module as its users do, without the workspace.
export GOWORK=off

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

# module_path DIR
module_path() {
	if [[ $1 == . ]]; then echo "$library"; else echo "$library/$1"; fi
}

# required_version DIR MODULE prints the version of MODULE in DIR/go.mod, or nothing.
required_version() {
	awk -v module="$2" '{ sub(/^require /, "") } $1 == module && $2 ~ /^v/ { print $2 }' "$1/go.mod"
}

# local_modfile DIR copies DIR's go.mod and go.sum, points the copy at the checkout in place of the pins, and prints
# its name, for go's -modfile flag.
local_modfile() {
	local copy=$scratch/local.mod dir
	cp "$1/go.mod" "$copy"
	cp "$1/go.sum" "$scratch/local.sum"
	for dir in "${modules[@]}"; do
		[[ $dir == "$1" ]] || go mod edit -replace "$(module_path "$dir")=$PWD/$dir" "$copy"
	done
	echo "$copy"
}
