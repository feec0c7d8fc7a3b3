GO ?= go
VERSION := $(shell scripts/version.sh)
TESTDATA := $(CURDIR)/build/testdata
TESTFLAGS ?=

# Another version would lay the C out differently.
CLANG_FORMAT := clang-format-19
C_FILES = $(shell git ls-files '*.c' '*.h' '*.cc' '*.cpp' '*.cu')

WEB := internal/output/page/web

.PHONY: build testdata demo test generate lint format clean

build:
	$(GO) build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/vramprof ./cmd/vramprof

testdata:
	@$(MAKE) -s -j4 -C testdata OUT=$(TESTDATA) GO=$(GO)

demo: build
	@$(MAKE) -s -j4 -C testdata OUT=$(TESTDATA) $(TESTDATA)/bin/leak-static
	@GO=$(GO) scripts/demo.sh $(TESTDATA)

test: build testdata
	@$(MAKE) -s -C testdata OUT=$(TESTDATA) check
	$(GO) test -timeout 30m -parallel 4 $(TESTFLAGS) ./...
	$(GO) test -C deploy/kubernetes ./...
	python3 -m unittest discover -q -t . -s verdicts

generate:
	$(GO) generate ./...

$(WEB)/node_modules: $(WEB)/package-lock.json
	npm --prefix $(WEB) ci --ignore-scripts --no-audit --no-fund --silent

# A cache that checkouts share gives one checkout's findings under another's paths, where the
# linter cannot read the lines that excuse them.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/build/lint-cache
lint: $(WEB)/node_modules
	$(GO) vet -tags frameworks ./...
	golangci-lint run ./...
	cd deploy/kubernetes && golangci-lint run ./...
	$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)
	npm --prefix $(WEB) run --silent lint
	ruff check . && ruff format --check .
	mypy --strict --ignore-missing-imports --cache-dir build/mypy internal/app/doctor/trial.py verdicts python/vramprof scripts/wheel
	shellcheck .ci/run $(shell git ls-files '*.sh') testdata/frameworks/on-simulator testdata/gpu/run

format: $(WEB)/node_modules
	$(GO) fmt ./...
	$(GO) fmt -C deploy/kubernetes ./...
	$(CLANG_FORMAT) -i $(C_FILES)
	npm --prefix $(WEB) run --silent format

clean:
	rm -rf bin build $(WEB)/node_modules

include dist.mk fuzz.mk
-include e2e/suites.mk bench/bench.mk verdicts/verdicts.mk
