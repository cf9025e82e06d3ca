GOLANGCI_LINT ?= golangci-lint
GENERATOR := internal/simd/gen
PLATFORMS := linux/amd64 linux/arm64 darwin/arm64 windows/amd64
RUNS ?= 5
FUZZTIME ?= 10s

.PHONY: test race portable lint cross generate bench fuzz

test:
	go test ./...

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
