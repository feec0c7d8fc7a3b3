# The suites that need more than `make test` does. See docs/testing.md.

GPU_BUNDLE := $(CURDIR)/build/gpu-tests

.PHONY: test-race test-kernels test-frameworks bench-frameworks gpu-bundle test-gpu

# The detector makes a run several times slower, so it gets the cases in which most goes on at once.
RACE_CASES := TestScripts|TestListen|TestAttach|TestAgent|TestHeapIsWrittenWhileProgramRuns|TestKilledWritersLeaveTheOthersExact

test-race: testdata
	$(GO) test -race -run '^($(RACE_CASES))$$' ./e2e
	$(GO) test -race . ./bpf ./shim $(addprefix ./internal/,capture/source target/space target/jit output/serve app/session app/spool)

# Emulation is slow, so an old kernel gets one case for each thing that the probes ask of it.
KERNEL_CASES ?= TestAgent$$|TestAttach$$|TestScripts/^sh$$/ebpf|TestPython$$/path/(calls|modules).py/ebpf|TestLibraryReplacedOnDisk/writes/ebpf|TestCommandItself/ebpf|TestBystanders/ebpf

test-kernels: build testdata
	@GO=$(GO) e2e/kernels.sh '$(KERNEL_CASES)' $(TESTFLAGS)
	@GO=$(GO) OLD_KERNEL=1 e2e/kernels.sh TestKernelThatIsTooOld $(TESTFLAGS)

FRAMEWORK_FILES = $(shell grep -l '^//go:build frameworks' e2e/*_test.go)
FRAMEWORK_CASES = $(shell sed -n 's/^func \(Test[[:alnum:]]*\).*/\1/p' $(FRAMEWORK_FILES) | paste -sd '|')

# A first run also downloads the environments.
test-frameworks: testdata
	$(GO) test -tags frameworks -timeout 2h $(TESTFLAGS) $(addprefix ./internal/target/,cpython pyobject heap)
	$(GO) test -tags frameworks -timeout 2h -run '^($(FRAMEWORK_CASES))$$' $(TESTFLAGS) ./e2e
	@scripts/conda-env.sh --left-out

bench-frameworks: testdata
	$(GO) test -tags frameworks -timeout 2h -run '^$$' -bench TorchExit -benchtime 3x ./e2e

gpu-bundle: build testdata
	@GO=$(GO) e2e/bundle.sh $(TESTDATA) $(GPU_BUNDLE)

test-gpu: gpu-bundle
	@if nvidia-smi -L 2>/dev/null | grep -q '^GPU'; then $(GPU_BUNDLE)/run; else \
		echo "No GPU was found, so no test ran. Copy $(GPU_BUNDLE) to a machine with one, and start ./run in it."; fi
