VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
TOOLS := $(or $(APPROVALBOT_TOOLS),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/approvalbot-tools)

export CGO_ENABLED := 0
BUILD = go build -trimpath -tags goolm -ldflags '-s -w -X main.version=$(VERSION)'

CONCURRENT = ./core ./core/chat/... ./core/client ./core/server/... ./core/store/... ./internal/alarm \
	./agents/checkpoint ./agents/hook ./agents/job ./agents/mcpgate ./agents/sandbox/... ./adapters/...

.PHONY: build run test test-race test-real lint bench dist

build:
	$(BUILD) -o bin/bot ./cmd/bot

run: build
	bin/bot serve

test:
	go test -trimpath -tags goolm ./...

# The race detector needs cgo. These are the packages that start goroutines or share state between them.
test-race:
	CGO_ENABLED=1 go test -race -trimpath -tags goolm $(CONCURRENT)

# Also drives the real programs that .ci/install provides.
test-real:
	go test -trimpath -tags goolm,realservice -timeout 30m ./...

lint:
	PATH="$(TOOLS)/conda/bin:$$PATH" golangci-lint run

bench: build
	go run -trimpath -tags goolm ./e2e/bench -bot bin/bot
	APPROVALBOT_TEST_BINARY="$$PWD/bin/bot" go test -trimpath -tags goolm ./e2e/bench -run '^$$' -bench . -benchtime 1x

dist:
	packaging/dist.sh '$(VERSION)' '$(DIST)' $(PLATFORMS) -- $(BUILD)
