GOLANGCI_LINT ?= golangci-lint

# bench/ is a module of its own, so "./..." does not reach it.
MODULES := . $(patsubst %/go.mod,%,$(wildcard bench/go.mod))

.PHONY: test chaos lint bench demo

# Runs every test, on real servers where Docker can start them, and lists what it had to skip.
test:
	@skipped=$$(mktemp) && trap 'rm -f "$$skipped"' EXIT; \
	status=0; for module in $(MODULES); do \
		FENCECACHE_TEST_SKIP_LOG=$$skipped go -C $$module test -race -count=1 $(TESTFLAGS) ./... || status=1; \
	done; \
	if [ -s "$$skipped" ]; then \
		echo; echo "SKIPPED: the tests that need these servers did not run. The ones on miniredis did."; \
		sort -u "$$skipped" | sed 's/^start /  /'; \
	fi; \
	exit $$status

# The long run of the history checker. "go run ./internal/testrig/chaos/cmd/chaos -help" lists its flags.
chaos:
	go run ./internal/testrig/chaos/cmd/chaos $(CHAOSFLAGS)

lint:
	@for module in $(MODULES); do \
		echo "lint $$module"; \
		(cd $$module && go build -o /dev/null ./... && $(GOLANGCI_LINT) run ./...) || exit 1; \
	done

# BENCHFLAGS=-help lists the flags. Files that they name are relative to bench/.
bench:
	go -C bench run . $(BENCHFLAGS)

demo:
	go run ./cmd/fencecache demo
