.DEFAULT_GOAL := help

LINT_VERSION := v2.15.0
GOLANGCI := .tools/golangci-lint-$(LINT_VERSION)/golangci-lint

# The race detector needs a C compiler. Without one the tests run without it.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

# make lint runs go vet, so tests do not repeat it.
TEST := go test -vet=off

export AWS_EC2_METADATA_DISABLED := true

.PHONY: help run serve test integration chaos soak fuzz compile lint bench dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

run: ## Stop the ledger under load, restart it and check every balance
	go run ./examples/ledger demo

serve: ## Serve the ledger on 127.0.0.1:8080, with its data in ./data
	go run ./examples/ledger serve --listen 127.0.0.1:8080 --data data

# Under the race detector, tests on a fake clock have one processor and speed checks are left out,
# so the core runs a second time without it.
test: ## Run the tests that need only Go
	$(TEST) $(RACE) ./...
	$(TEST) ./mailbox ./supervisor ./supervisor/model ./resources ./actors ./actors/aggregate ./intake

# These mostly wait, so three packages run at once, the longest first. No result is cached, because
# Go does not know which programs a test builds.
integration: ## Run the tests on real servers and real processes
	$(TEST) $(RACE) -tags integration -timeout 15m -count 1 -p 3 ./integration/ledger ./integration/stores ./integration/sqs ./integration/...

SEED ?= $(shell date +%s)

chaos: ## Inject 208 faults into three processes on four pairs of broker and store
	go test -tags integration -timeout 1h -count 1 -v ./integration/chaos -seed $(SEED) -rounds 4 -faults 13

FUZZTIME := 15s

fuzz: ## Fuzz every decoder, each for FUZZTIME
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | sed 's|/[^/]*:func||' | while read -r folder name; do \
		echo "$$folder $$name"; \
		go test $$folder -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x -parallel 1 || exit; \
	done

soak: ## Overload a service tenfold, and run one for ten minutes with key churn
	go test -tags integration -timeout 30m -count 1 -parallel 3 -v ./integration/faults -run 'Overload|Soak' -full

compile: ## Compile every package as the tests will, and link nothing
	go list -export $(RACE) -tags integration ./... >/dev/null

lint: $(GOLANGCI) ## Run go vet and golangci-lint
	go vet ./...
	$(GOLANGCI) run

bench: ## Measure lull beside its peers
	go run ./cmd/lull bench

VERSION = $(shell git describe --tags --always --dirty)
PLATFORMS := $(foreach os,linux darwin windows,$(os)-amd64 $(os)-arm64)

dist: ## Build archives of lull and the ledger for each of PLATFORMS, in ./dist
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=lull-$(VERSION)-$$platform; \
		case $$platform in windows-*) format=zip ;; *) format=tar.gz ;; esac; \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -trimpath -gcflags=all=-dwarf=false \
			-ldflags '-s -X github.com/lull-go/lull/internal/version.stamp=$(VERSION)' -o dist/bin/ ./cmd/lull ./examples/ledger; \
		git archive -o dist/$$name.$$format --prefix $$name/ $$(printf ' --add-file %s' dist/bin/*) HEAD LICENSE README.md; \
		rm -r dist/bin; \
	done
	cd dist && sha256sum lull-* >SHA256SUMS

$(GOLANGCI):
	GOBIN=$(abspath $(dir $@)) go install -ldflags=-s github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
