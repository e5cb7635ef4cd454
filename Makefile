GOLANGCI_LINT ?= golangci-lint

.PHONY: test chaos lint bench demo tidy pin

# Runs every test, on real servers where Docker can start them, and lists what it had to skip.
# The pattern "work" is every package of every module in go.work.
test:
	@skipped=$$(mktemp) && trap 'rm -f "$$skipped"' EXIT; \
	FENCECACHE_TEST_SKIP_LOG=$$skipped go test -race -count=1 $(TESTFLAGS) work; status=$$?; \
	if [ -s "$$skipped" ]; then \
		echo; echo "SKIPPED: the tests that need these servers did not run. The ones on miniredis did."; \
		sort -u "$$skipped" | sed 's/^start /  /'; \
	fi; \
	exit $$status

# The long run of the history checker. "go run ./internal/testrig/chaos/cmd/chaos -help" lists its flags.
chaos:
	go run ./internal/testrig/chaos/cmd/chaos $(CHAOSFLAGS)

lint:
	go build -o /dev/null work
	$(GOLANGCI_LINT) run $$(go list -m -f '{{.Dir}}/...')

# BENCHFLAGS=-help lists the flags. Files that they name are relative to bench/.
bench:
	go -C bench run . $(BENCHFLAGS)

demo:
	go run ./cmd/fencecache demo

# Use this in place of "go mod tidy", which would fetch the pinned versions of this project's own modules.
tidy:
	bash .ci/tidy

# Points the CLI and the outbox at the current library, in commits of its own. Run it last, on main.
pin:
	bash .ci/pin
