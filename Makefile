GOLANGCI_LINT ?= golangci-lint
GENERATOR := internal/simd/gen
PLATFORMS := linux/amd64 linux/arm64 darwin/arm64 windows/amd64
RUNS ?= 5
FUZZTIME ?= 10s
KILLS ?= 500
SERVED := $(patsubst %,./%/...,$(wildcard connectors cluster monitor cmd))

.PHONY: test test-integration soak race portable lint cross generate bench fuzz

test:
	go test ./...

# Starts real servers on loopback. One that is not installed is a failure.
test-integration:
	MILLRACE_INTEGRATION=1 go test -count=1 -timeout 30m $(SERVED)

# Kills each job of the tests named TestSoak* KILLS times.
soak:
	MILLRACE_INTEGRATION=1 MILLRACE_KILLS=$(KILLS) go test -count=1 -timeout 6h -run '^TestSoak' ./...

race:
	go test -race ./...

# Tests the packages that depend on the SIMD kernels, with the portable ones.
# The kernels read the variable before the test cache can see it, hence -count.
portable:
	MILLRACE_SIMD=off go test -count=1 $$(go list -f '{{.ImportPath}} {{.Deps}}' ./... | awk '/internal\/simd/ { print $$1 }')

lint:
	go vet ./...
	$(GOLANGCI_LINT) run ./...
	cd $(GENERATOR) && go vet ./... && $(GOLANGCI_LINT) run ./...

cross:
	for platform in $(PLATFORMS); do \
		echo $$platform; CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build ./... || exit; \
	done

generate:
	go generate ./...

# make bench SUITES=wordcount RUNS=3
bench:
	@go run ./bench -runs $(RUNS) $(SUITES)

# Runs every fuzz target for FUZZTIME.
fuzz:
	for dir in $$(go list -f '{{.Dir}}' ./...); do \
		for target in $$(grep -ohs '^func Fuzz[[:alnum:]_]*' "$$dir"/*_test.go | cut -c6-); do \
			go test "$$dir" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) || exit; \
		done; \
	done
