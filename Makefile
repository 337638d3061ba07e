# Wardrik has no C in it, and one setting for every target means one build cache.
export CGO_ENABLED := 0

.PHONY: bench build demo faults live prices test fuzz lint ui ui-check ui-test

build:
	go build -o bin/wardrikd ./cmd/wardrikd

# MODEL=anthropic:claude-haiku-4-5 gives the demo a real model. STAY=1 keeps it up, and prints its dashboard's address.
demo: build
	@go build -o bin/demo ./cmd/wardrikd/dev/demo
	@exec bin/demo -wardrikd bin/wardrikd $(if $(STAY),-stay)

# BENCH='-rows turns,latency -run 3s' picks rows and sizes; BENCH=-help lists the flags.
bench: build
	@go build -o bin/bench ./cmd/wardrikd/dev/bench
	@exec bin/bench -wardrikd bin/wardrikd $(BENCH)

# FAULTS='-seed 7 -nodes 5' makes one run, not two; FAULTS=-help lists the flags.
faults: faults-build
	$(if $(FAULTS),bin/faults $(FAULTS),bin/faults -nodes 3 && bin/faults -nodes 5)

faults-build:
	@go build -tags faults -o bin/wardrikd-faults ./cmd/wardrikd
	@go build -o bin/faults ./cmd/wardrikd/dev/faults

# Runs three nodes against llama.cpp and a small real model. The first run downloads both.
live:
	@exec .ci/live/run

# Rewrites the built-in price list from the newest genai-prices. It needs Python.
prices:
	python3 -m venv bin/prices
	bin/prices/bin/pip install --quiet --upgrade genai-prices
	bin/prices/bin/python runtime/model/price/refresh.py
	go test ./runtime/model/price

# RACE=1 adds the race detector, which needs a C compiler. -short then has the longest tests sample their cases.
# Go's test cache cannot see the sources of a binary that a test builds.
test:
	$(if $(RACE),CGO_ENABLED=1 go test -race -short -tags pebblegozstd,go test) -count=1 -timeout 20m ./...

# Rewrites the manual's reference of commands.
generate-commands:
	go test ./cmd/wardrikd/cli -run CommandReference -update

# Rewrites Scope, the clients in all three languages and the reference of routes from the table in http/routes.
generate-routes:
	go run ./http/routes/generate

generate: generate-routes generate-commands

# A step of making a release: from then on, its routes, flags and Go names are promised. It refuses to record a break.
record-api:
	go test -count=1 ./cmd/wardrikd/cli -run Released -record

# Go fuzzes one target at a time. `make test` runs only their seeds.
FUZZTIME ?= 10s
fuzz:
	@grep -rEo --include='*_test.go' '^func Fuzz\w+' . | sed -E 's,/[^/]+:func,,' | sort | while read -r package target; do \
		echo "== $$package $$target"; \
		go test $$package -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) || exit; \
	done

# A cached finding holds the path of the checkout that made it, and its nolint comment is looked for there.
lint:
	GOLANGCI_LINT_CACHE=$(CURDIR)/bin/lint-cache golangci-lint run ./...

# The dashboard's bundle is committed, so only these need Node.
ui: http/ui/node_modules
	npm --prefix http/ui run build

ui-check: http/ui/node_modules
	npm --prefix http/ui run check

# SCREENSHOTS=/a/folder saves a picture of every view.
ui-test: ui
	WARDRIK_INTEROP=$(CURDIR)/.ci/interop go test -count=1 -v -run TestDashboard ./cmd/wardrikd/e2e

http/ui/node_modules: http/ui/package-lock.json
	npm ci --prefix http/ui --no-audit --no-fund
	@touch $@

.PHONY: chat-example sdk sdk-check sdk-test

TS := http/sdk/typescript
PY := http/sdk/python

# Builds the TypeScript and Python packages into bin.
sdk: $(TS)/node_modules $(PY)/venv
	mkdir -p bin
	cd $(TS) && npm pack --loglevel=error --pack-destination $(CURDIR)/bin
	$(PY)/venv/bin/pip wheel -q --no-deps -w bin ./$(PY)

sdk-check: $(TS)/node_modules $(PY)/venv
	npm --prefix $(TS) run check
	$(TS)/node_modules/.bin/oxlint --deny-warnings --ignore-pattern dist http/ui http/sdk .ci
	$(PY)/venv/bin/ruff check .
	cd $(PY) && venv/bin/mypy src

sdk-test:
	set -e; folder=$$(mktemp -d); trap 'rm -r $$folder' EXIT; .ci/packages $$folder; \
		WARDRIK_PACKAGES=$$folder go test -count=1 -run TestPackages ./cmd/wardrikd/e2e

# A customer's chat page. MODEL=anthropic:claude-haiku-4-5 gives it a real model.
chat-example: build $(TS)/node_modules
	npm --prefix $(TS) run --silent prepare
	@exec http/sdk/chat-example/run

$(TS)/node_modules: $(TS)/package-lock.json
	npm ci --prefix $(TS) --no-audit --no-fund
	@touch $@

$(PY)/venv: $(PY)/requirements-dev.txt
	python3 -m venv $@
	$@/bin/pip install -q --no-compile -r $<
	@touch $@

.PHONY: check-deploy dist faults-build generate generate-commands generate-routes record-api

check-deploy:
	deploy/check.sh

# PLATFORMS=linux_arm64 makes that archive alone.
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64
DIST_FLAGS ?= -trimpath -ldflags='-s -w'

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=wardrik_$$platform; \
		GOOS=$${platform%_*} GOARCH=$${platform#*_} go build $(DIST_FLAGS) -o dist/$$name/wardrikd ./cmd/wardrikd; \
		cp -R LICENSE README.md deploy docs dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 *.tar.gz >SHA256SUMS
