GOLANGCI_LINT ?= golangci-lint
# These have modules of their own, so that users do not download their dependencies.
GENERATOR := internal/simd/gen
ADBC := cmd/millrace/adbctest
API := api
PLATFORMS ?= linux/arm64 darwin/arm64 windows/amd64
DIST_PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
RUNS ?= 5
FUZZTIME ?= 10s
KILLS ?= 500
FAULTS ?= 100
SERVED := ./cluster/... ./cmd/... ./connectors/... ./deploy/... ./monitor/...

# The packages with lock-free or shared structures, and those with SIMD kernels of their own or on their hot paths.
CONCURRENT ?= ./exchange ./memory ./internal/textio ./chain ./checkpoint ./engine
VECTORIZED := ./internal/simd ./internal/swiss ./internal/keys ./internal/text ./internal/eval ./internal/csvio ./internal/jsonio ./formats/parquet/internal/... ./lib/ml/internal/...

# The linter runs vet, which would otherwise take a third of the tests' time.
TEST := go test -vet=off
# Most of the tests' time is the compiler's, on the generic APIs. Without inlining that takes half as long.
GENERIC := cluster connectors/... dataset datastream docs engine enginetest examples/... internal/compat lib/... monitor table/...
UNINLINED := $(foreach p,$(GENERIC),'-gcflags=github.com/millrace/millrace/$(p)=-l -dwarf=false')
# Compiling for another platform is a check, and much quicker without optimizing.
UNOPTIMIZED := -gcflags='all=-N -l -dwarf=false'
export CGO_ENABLED := 0
# With its profile, the command has all that it imports compiled once more. Only dist and bench ask for that.
export GOFLAGS := $(strip $(shell go env GOFLAGS) -pgo=off)
# The checks share one build, with the linter and the programs that tests build themselves.
test test-integration test-python soak race lint api check-api: GOFLAGS += $(UNINLINED)

.PHONY: test test-integration test-python soak race portable neon lint typecheck cross dist generate api check-api bench pgo fuzz

# The benchmarks' programs have no tests, and are slow to compile.
test:
	@$(TEST) ./bench $$(go list ./... | grep -v /bench)

# Starts real servers on loopback. One that is not installed is a failure.
test-integration:
	MILLRACE_INTEGRATION=1 $(TEST) -count=1 -timeout 30m $(SERVED)
	cd $(ADBC) && $(TEST) -count=1 ./...

# Also runs ruff and mypy. It needs micromamba.
test-python:
	python/check

# Kills a job KILLS times, and gives each job that has servers or workers FAULTS faults, which take seconds each.
SOAK := $(TEST) -count=1 -p 5 -timeout 6h -run '^TestSoak'
soak:
	MILLRACE_INTEGRATION=1 MILLRACE_KILLS=$(KILLS) $(SOAK) ./enginetest
	MILLRACE_INTEGRATION=1 MILLRACE_KILLS=$(FAULTS) $(SOAK) ./cluster ./connectors/...

# make race CONCURRENT=./... tests everything.
race:
	CGO_ENABLED=1 $(TEST) -race $(CONCURRENT)

# The kernels read the variable before the test cache can see it, hence -count.
portable:
	MILLRACE_SIMD=off $(TEST) -count=1 $(VECTORIZED)

neon:
	GOOS=linux GOARCH=arm64 $(TEST) $(UNOPTIMIZED) -exec qemu-aarch64 -run 'Case|Classif' ./internal/simd ./internal/jsonio

lint:
	for module in . $(GENERATOR) $(ADBC) $(API); do (cd $$module && $(GOLANGCI_LINT) run ./...) || exit; done

typecheck:
	npx --yes -p typescript@5 tsc -p monitor/dashboard

# The library, the command and one example.
CROSSED = $(shell go list -f '{{if .GoFiles}}{{.ImportPath}}{{end}}' ./... | grep -v -e /bench -e /examples/) ./examples/wordcount
cross:
	@for platform in $(PLATFORMS); do \
		echo $$platform; GOOS=$${platform%/*} GOARCH=$${platform#*/} go build $(UNOPTIMIZED) -ldflags=-w $(CROSSED) || exit; \
	done

# Static binaries of the command, such as dist/millrace-linux-amd64. make dist DIST_PLATFORMS=linux/arm64 builds one.
dist:
	for platform in $(DIST_PLATFORMS); do \
		export GOOS=$${platform%/*} GOARCH=$${platform#*/}; echo $$platform; \
		go build -pgo=auto -trimpath -ldflags='-s -w' -o dist/millrace-$$GOOS-$$GOARCH$$(go env GOEXE) ./cmd/millrace || exit; \
	done

generate:
	go generate ./...

# Lists the exported API in api/millrace.txt.
api:
	@go run -C $(API) . write

# Fails if apidiff finds a change that is incompatible with the listing, or if the listing is stale.
check-api:
	@cd $(API) && $(TEST) .
	@go run -C $(API) . check

# make bench SUITES=wordcount RUNS=3
bench:
	@go run ./bench -runs $(RUNS) $(SUITES)

# Rewrites cmd/millrace/default.pgo. It needs the peers duckdb and python, for its data.
pgo:
	go run ./bench -pgo

# Runs every fuzz target for FUZZTIME.
fuzz:
	for dir in $$(go list -f '{{.Dir}}' ./...); do \
		for target in $$(grep -ohs '^func Fuzz[[:alnum:]_]*' "$$dir"/*_test.go | cut -c6-); do \
			go test "$$dir" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) || exit; \
		done; \
	done
