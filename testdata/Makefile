# Builds the CUDA simulator into $(OUT)/lib and the programs that use it into $(OUT)/bin.
# Programs carry no rpath: LD_LIBRARY_PATH chooses between the simulator and a real GPU.

OUT ?= ../build/testdata
LIB := $(abspath $(OUT))/lib
BIN := $(abspath $(OUT))/bin
OBJ := $(abspath $(OUT))/obj

GO ?= go
NM ?= nm
OBJCOPY ?= objcopy
WARNINGS := -Wall -Wextra -Werror

.DELETE_ON_ERROR:
.PHONY: all libs check clean
all: libs

$(LIB):
	mkdir -p $@

clean:
	rm -rf $(LIB) $(BIN) $(OBJ)

# The simulator

LIBCUDA := $(LIB)/libcuda.so.1
LIBCUDART := $(LIB)/libcudart.so.12
LIBCUDART_STATIC := $(LIB)/libcudart_static.a
LIBNVML := $(LIB)/libnvidia-ml.so.1
LIBCUBLAS := $(LIB)/libcublas.so.12
LIBS := $(LIBCUDA) $(LIBCUDART) $(LIBCUDART_STATIC) $(LIBNVML) $(LIBCUBLAS) \
	$(LIB)/libcuda.so $(LIB)/libcudart.so $(LIB)/libcublas.so

libs: $(LIBS)

# No sibling calls: a runtime frame must be on the stack while the driver runs.
SIM_CFLAGS := -std=c11 -D_GNU_SOURCE -O2 -fPIC -fvisibility=hidden -fno-optimize-sibling-calls \
	$(WARNINGS) -Icudasim -Icudasim/include -MMD -MP
# Stripped, as NVIDIA's are. -Bsymbolic keeps cuGetProcAddress from returning an interposer.
SIM_LINK = $(CC) -shared -s -Wl,-soname,$(@F),--build-id,-Bsymbolic,-z,defs -o $@ $^ -pthread -ldl

objects = $(patsubst %,$(OBJ)/%.o,$(wildcard cudasim/$(1)/*.c cudasim/$(1)/*.S))

$(OBJ)/cudasim/%.o: cudasim/% Makefile
	@mkdir -p $(@D)
	$(CC) $(SIM_CFLAGS) -c -o $@ $<

$(OBJ)/hidden-stubs.o: cudasim/runtime/stubs.S Makefile
	@mkdir -p $(@D)
	$(CC) $(SIM_CFLAGS) -DSTATIC_RUNTIME -c -o $@ $<

-include $(wildcard $(OBJ)/*.d $(OBJ)/cudasim/*/*.d)

$(LIBCUDA): $(call objects,driver) $(call objects,common) | $(LIB)
	$(SIM_LINK)

# A driver whose exports all have one prologue, as a real one's do. % is a shape in stubs.S.
$(abspath $(OUT))/drivers/%/libcuda.so.1: cudasim/driver/stubs.S \
		$(filter %.c.o,$(call objects,driver)) $(call objects,common)
	@mkdir -p $(@D)
	$(SIM_LINK) -Icudasim -DEVERY_SHAPE=$*

$(LIBNVML): $(call objects,nvml) $(call objects,common) | $(LIB)
	$(SIM_LINK)

$(LIBCUDART): $(call objects,runtime) | $(LIB)
	$(SIM_LINK) -Wl,--default-symver

# One object, whose internals have meaningless names like those in NVIDIA's archive.
$(LIBCUDART_STATIC): $(filter %.c.o,$(call objects,runtime)) $(OBJ)/hidden-stubs.o | $(LIB)
	$(CC) -r -nostdlib -o $(OBJ)/cudart_static.o $^
	$(NM) --defined-only $(OBJ)/cudart_static.o | awk '$$3 !~ /^(cuda|\.)/ && !seen[$$3]++ \
		{ printf "%s libcudart_static_%040x\n", $$3, NR }' > $(OBJ)/cudart_static.names
	$(OBJCOPY) --strip-debug --redefine-syms=$(OBJ)/cudart_static.names $(OBJ)/cudart_static.o
	rm -f $@
	$(AR) rcs $@ $(OBJ)/cudart_static.o

# Like NVIDIA's, it has a private, stripped copy of the runtime: only the driver sees it allocate.
$(LIBCUBLAS): $(call objects,cublas) $(LIBCUDART_STATIC) | $(LIB)
	$(SIM_LINK) -Wl,--default-symver

$(LIB)/libcublas.so: | $(LIBCUBLAS)
	ln -sf $(notdir $|) $@

$(LIB)/libcuda.so: | $(LIBCUDA)
	ln -sf $(notdir $|) $@

$(LIB)/libcudart.so: | $(LIBCUDART)
	ln -sf $(notdir $|) $@

# Programs. A rule depends on its source and $(PROGRAM_DEPS), and its recipe is $(BUILD_C) or
# $(BUILD_CXX) followed by the LINK_* variables it needs. Whatever is in PROGRAMS is built by all.

PROGRAM_CODE_FLAGS := -O2 -g -fomit-frame-pointer -I$(CURDIR)/cudasim/include
PROGRAM_FLAGS := $(PROGRAM_CODE_FLAGS) $(WARNINGS)
PROGRAM_CFLAGS := -std=c11 -D_GNU_SOURCE $(PROGRAM_FLAGS)
PROGRAM_CXXFLAGS := -std=c++17 $(PROGRAM_FLAGS)
PROGRAM_DEPS := $(wildcard cudasim/include/*.h) $(LIBS) Makefile
BUILD_C = mkdir -p $(@D) && $(CC) $(PROGRAM_CFLAGS) -o $@ $(abspath $(filter %.c,$^))
BUILD_CXX = mkdir -p $(@D) && $(CXX) $(PROGRAM_CXXFLAGS) -o $@ $(abspath $(filter %.cc %.cpp,$^))

LINK_SYSTEM := -pthread -ldl
LINK_DRIVER := -L$(LIB) -lcuda $(LINK_SYSTEM)
LINK_RUNTIME := -L$(LIB) -lcudart $(LINK_SYSTEM)
LINK_STATIC_RUNTIME := -L$(LIB) -lcudart_static $(LINK_SYSTEM)
LINK_CUBLAS := -L$(LIB) -lcublas $(LINK_SYSTEM)
LINK_NVML := $(LIBNVML) $(LINK_SYSTEM)

PROGRAMS := $(addprefix $(BIN)/,leak leak-static solver batcher)

$(BIN)/leak: samples/leak.c $(PROGRAM_DEPS)
	$(BUILD_C) $(LINK_RUNTIME)

$(BIN)/leak-static: samples/leak.c $(PROGRAM_DEPS)
	$(BUILD_C) $(LINK_STATIC_RUNTIME)

$(BIN)/solver: samples/solver.cc $(PROGRAM_DEPS)
	$(BUILD_CXX) $(LINK_RUNTIME)

$(BIN)/batcher: $(wildcard samples/batcher/*) $(PROGRAM_DEPS)
	CC='$(CC)' CGO_ENABLED=1 CGO_CFLAGS='$(PROGRAM_CODE_FLAGS)' CGO_LDFLAGS='$(LINK_RUNTIME)' \
		GOWORK=off $(GO) build -C samples/batcher -buildvcs=false -o $@

$(BIN)/selftest: $(wildcard cudasim/selftest/*) $(PROGRAM_DEPS)
	$(BUILD_C) $(LINK_RUNTIME) $(LINK_DRIVER) $(LINK_CUBLAS) $(LINK_NVML)

check: $(BIN)/selftest
	env -i LD_LIBRARY_PATH=$(LIB) $<

include cudasim/compute/compute.mk
-include programs/programs.mk
include frameworks/standin/standin.mk
include shimcases/shimcases.mk
include gpu/gpu.mk

all: $(PROGRAMS)
