# `make framework ENV_DIR=DIR` builds the simulator for the framework in a conda environment or a venv, into
# $(OUT)/frameworks/ under the environment's name. The sonames, and the names of the exports that do
# nothing, are read from the environment's copies of NVIDIA's libraries. MXNet's wheel comes without those
# libraries, so there they are read from what MXNet imports.

.PHONY: framework

ifndef ENV_DIR
framework:
	$(error name a conda environment or a venv: make framework ENV_DIR=DIR)
else
ENV_NAME := $(notdir $(abspath $(ENV_DIR)))
ENV_LIB := $(abspath $(OUT))/frameworks/$(ENV_NAME)
ENV_OBJ := $(OBJ)/frameworks/$(ENV_NAME)

# The environment's file for a library, and the major version in its name. Wheels keep them in a
# folder for each library, or from CUDA 13 in one for all.
ENV_FOLDERS := $(ENV_DIR)/lib $(wildcard $(ENV_DIR)/lib/python3*/site-packages/nvidia/*/lib)
IMPORTER := $(firstword $(wildcard $(ENV_DIR)/lib/python3*/site-packages/mxnet/libmxnet.so))
ifdef IMPORTER
IMPORTED := $(shell readelf -d $(IMPORTER) | grep -oE 'lib(cu|nv|nccl)[^]]*')
real = $(filter lib$(1).so.%,$(IMPORTED))
else
real = $(firstword $(wildcard $(addsuffix /lib$(1).so.*,$(ENV_FOLDERS))))
endif
major = $(firstword $(subst ., ,$(lastword $(subst .so., ,$(call real,$(1))))))

CUDA_MAJOR := $(call major,cudart)
$(foreach library,cudart cublas $(if $(IMPORTER),,cublasLt cupti),$(if $(call real,$(library)),, \
	$(error $(ENV_DIR) has no lib$(library): is it an environment with a CUDA build?)))

RUNTIME_VERSION_11 := 11080
RUNTIME_VERSION_12 := 12090
RUNTIME_VERSION_13 := 13020

ENV_CUDA := $(ENV_LIB)/libcuda.so.1
ENV_NVML := $(ENV_LIB)/libnvidia-ml.so.1
ENV_CUDART := $(ENV_LIB)/libcudart.so.$(patsubst 11,11.0,$(CUDA_MAJOR))
ENV_CUBLAS := $(ENV_LIB)/libcublas.so.$(CUDA_MAJOR)
ENV_CUBLASLT := $(if $(call real,cublasLt),$(ENV_LIB)/libcublasLt.so.$(CUDA_MAJOR))
ENV_CUDNN := $(if $(call real,cudnn),$(ENV_LIB)/libcudnn.so.$(call major,cudnn))
ENV_PRELOADS := $(ENV_CUDART) $(ENV_CUBLAS) $(ENV_CUBLASLT) $(ENV_CUDNN)
ENV_UNVERSIONED := $(foreach file,$(notdir $(ENV_PRELOADS)),$(ENV_LIB)/$(firstword $(subst ., ,$(file))).so)
# The loader needs these, but none of their functions has to do anything.
ENV_IDLE := $(filter-out $(ENV_CUDA) $(ENV_PRELOADS),$(addprefix $(ENV_LIB)/,$(IMPORTED)))

framework: $(ENV_CUDA) $(ENV_NVML) $(ENV_IDLE) $(ENV_LIB)/preload

$(ENV_LIB) $(ENV_OBJ):
	mkdir -p $@

ENV_DEPS := Makefile cudasim/compute/compute.mk $(or $(IMPORTER),$(call real,cudart))
ENV_CFLAGS := $(SIM_CFLAGS) -DCUDA_MAJOR=$(CUDA_MAJOR)

$(ENV_OBJ)/%.c.o: cudasim/compute/%.c $(ENV_DEPS) | $(ENV_OBJ) $(ENV_LIB)
	$(CC) $(ENV_CFLAGS) -c -o $@ $<

$(ENV_OBJ)/cublas.c.o $(ENV_OBJ)/cudnn.c.o: ENV_CFLAGS += -DLIBRARY_MAJOR=$(call major,$*)

$(ENV_OBJ)/start.c.o: cudasim/runtime/start.c $(ENV_DEPS) | $(ENV_OBJ)
	$(CC) $(ENV_CFLAGS) -DRUNTIME_VERSION=$(RUNTIME_VERSION_$(CUDA_MAJOR)) -c -o $@ $<

ifdef IMPORTER
# The names of a library's functions begin with its own name, except for these.
PREFIX_cuda := cu[A-Z]
PREFIX_cudart := (__)?cuda
PREFIX_nvToolsExt := nvtx

$(ENV_OBJ)/imports: $(ENV_DEPS) | $(ENV_OBJ)
	$(NM) -D --undefined-only --without-symbol-versions $(IMPORTER) > $@

$(ENV_OBJ)/%.names: $(ENV_OBJ)/imports
	awk '$$2 ~ /^$(or $(PREFIX_$*),$*)/ { print "noop", $$2 }' $< > $@

.SECONDEXPANSION:
$(ENV_IDLE): $(ENV_LIB)/lib%: $(ENV_OBJ)/$$(firstword $$(subst ., ,$$*)).noops.o | $(ENV_LIB)
	$(SIM_LINK) -Wl,--default-symver
else
$(ENV_OBJ)/%.names: $(ENV_DEPS) | $(ENV_OBJ)
	$(NM) -D --defined-only $(call real,$*) | \
		awk '$$2 == "T" && $$3 ~ /^(__)?cu/ { sub(/@.*/, "", $$3); print "noop", $$3 }' > $@

# No environment has a driver, but CUPTI names every driver function that it can trace.
$(ENV_OBJ)/cuda.names: $(ENV_DEPS) | $(ENV_OBJ)
	strings $(call real,cupti) | awk '/^cu[A-Z][A-Za-z0-9_]*$$/ && !seen[$$0]++ { print "noop", $$0 }' > $@
endif

$(ENV_OBJ)/%.noops.o: cudasim/compute/noops.S $(ENV_OBJ)/%.names
	$(CC) $(ENV_CFLAGS) -DNAMES='"$(ENV_OBJ)/$*.names"' -c -o $@ $<

.PRECIOUS: $(ENV_OBJ)/%.names
-include $(wildcard $(ENV_OBJ)/*.d)

$(ENV_CUDA): $(call objects,driver) $(call objects,common) $(ENV_OBJ)/driver.c.o $(ENV_OBJ)/cuda.noops.o
	$(SIM_LINK)

$(ENV_NVML): $(call objects,nvml) $(call objects,common) $(ENV_OBJ)/nvidia-ml.c.o
	$(SIM_LINK)

$(ENV_CUDART): $(filter-out %/start.c.o,$(call objects,runtime)) $(ENV_OBJ)/start.c.o \
		$(ENV_OBJ)/runtime.c.o $(ENV_OBJ)/cudart.noops.o
	$(SIM_LINK) -Wl,--default-symver

$(ENV_CUBLAS): $(call objects,cublas) $(ENV_OBJ)/cublas.c.o $(ENV_OBJ)/cublas.noops.o $(LIBCUDART_STATIC)
	$(SIM_LINK) -Wl,--default-symver

$(ENV_CUBLASLT): $(ENV_OBJ)/cublasLt.c.o $(ENV_OBJ)/cublasLt.noops.o
	$(SIM_LINK) -Wl,--default-symver

$(ENV_CUDNN): $(ENV_OBJ)/cudnn.c.o $(ENV_OBJ)/cudnn.noops.o
	$(SIM_LINK) -Wl,--default-symver

# JAX opens libraries by names such as libcublas.so. The loader matches a name with a preloaded
# library's soname, so a link would not do: each is an empty library that needs the full one.
$(ENV_UNVERSIONED): $(ENV_PRELOADS)
	$(CC) -shared -s -Wl,-soname,$(@F),--no-as-needed -o $@ $(filter $@.%,$^)

# The libraries that must be preloaded, because a framework's DT_RPATH would find NVIDIA's first.
$(ENV_LIB)/preload: $(ENV_PRELOADS) $(ENV_UNVERSIONED)
	printf '%s\n' $(^F) > $@
endif
