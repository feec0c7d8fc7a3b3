# See docs/performance.md.

BENCH := $(CURDIR)/build/bench
BENCHFLAGS ?=
BENCH_CC = $(CC) -O2 -g -Wall -Wextra -Werror -Itestdata/cudasim/include -pthread
BENCH_LINK = -L$(BENCH)/lib -lcuda

.PHONY: bench

# bpftrace's probes reach every process that maps a file, so its drivers are not those of the tests.
bench: build testdata
	@mkdir -p $(BENCH) && rm -rf $(BENCH)/lib && cp -RP $(TESTDATA)/lib $(BENCH)
	@$(MAKE) -s -C testdata OUT=$(TESTDATA) $(patsubst %,$(TESTDATA)/drivers/%/libcuda.so.1,FRAME_FIRST CHECK_FIRST)
	@$(BENCH_CC) -fomit-frame-pointer -o $(BENCH)/loop bench/work/loop.c $(BENCH_LINK) -lcudart
	@$(BENCH_CC) -fno-omit-frame-pointer -o $(BENCH)/loop-fp bench/work/loop.c $(BENCH_LINK) -lcudart
	@$(BENCH_CC) -fomit-frame-pointer -shared -fPIC -o $(BENCH)/libloop.so bench/work/loop.c $(BENCH_LINK) -lcudart
	@$(BENCH_CC) -fomit-frame-pointer -o $(BENCH)/hoard bench/work/hoard.c $(BENCH_LINK)
	@$(BENCH_CC) -fomit-frame-pointer -o $(BENCH)/idle bench/work/idle.c $(BENCH_LINK)
	@$(BENCH_CC) -o $(BENCH)/steady bench/work/steady.c $(BENCH_LINK) -lcudart
	@$(BENCH_CC) -shared -fPIC -o $(BENCH)/libempty.so -x c /dev/null
	@$(GO) run ./bench $(BENCHFLAGS)
