# The end-to-end tests' programs. testdata/Makefile defines the variables.

SCENARIO_DEPS := $(wildcard programs/*.h) programs/programs.mk $(PROGRAM_DEPS)

# Each of these is built twice: with the shared runtime, and as NAME-static with the static one.
ON_RUNTIME := $(addprefix $(BIN)/,runtime edges tree stacks lookalikes instant rounds service faults primary workers batches)
# And each of these: linked to the driver, and as NAME-resolved through cuGetProcAddress.
ON_DRIVER := $(addprefix $(BIN)/,driver vmm contexts answers card)
PLUGINS := $(patsubst %,$(BIN)/libplugin-%.so,shared static other shifted unwindless)

PROGRAMS += $(ON_RUNTIME) $(ON_RUNTIME:=-static) $(ON_DRIVER) $(ON_DRIVER:=-resolved) $(PLUGINS) \
	$(addprefix $(BIN)/,loader launcher golauncher libinstant.so) $(LIB)/libopaque.so

$(BIN)/edges $(BIN)/edges-static: ALSO_LINK := $(LINK_DRIVER)

$(ON_RUNTIME): $(BIN)/%: programs/%.c $(SCENARIO_DEPS)
	$(BUILD_C) $(LINK_RUNTIME) $(ALSO_LINK)

$(ON_RUNTIME:=-static): $(BIN)/%-static: programs/%.c $(SCENARIO_DEPS)
	$(BUILD_C) $(LINK_STATIC_RUNTIME) $(ALSO_LINK)

# Without its symbols the runtime cannot be hooked, and only the driver is.
PROGRAMS += $(BIN)/primary-stripped
$(BIN)/primary-stripped: programs/primary.c $(SCENARIO_DEPS)
	$(BUILD_C) -s $(LINK_STATIC_RUNTIME)

$(ON_DRIVER): $(BIN)/%: programs/%.c $(SCENARIO_DEPS)
	$(BUILD_C) $(LINK_DRIVER)

$(ON_DRIVER:=-resolved): $(BIN)/%-resolved: programs/%.c $(SCENARIO_DEPS)
	$(BUILD_C) -DRESOLVED $(LINK_SYSTEM)

$(BIN)/libplugin-shared.so: PLUGIN_FLAGS := $(LINK_RUNTIME)
$(BIN)/libplugin-static.so $(BIN)/libplugin-other.so: PLUGIN_FLAGS := $(LINK_STATIC_RUNTIME)
$(BIN)/libplugin-shifted.so: PLUGIN_FLAGS := -DPLUGIN_PADDING $(LINK_STATIC_RUNTIME)
$(BIN)/libplugin-unwindless.so: PLUGIN_FLAGS := -g0 -fno-asynchronous-unwind-tables $(LINK_RUNTIME)

$(PLUGINS): $(BIN)/libplugin-%.so: programs/plugin.c $(SCENARIO_DEPS)
	$(BUILD_C) -shared -fPIC -Wl,--build-id -DPLUGIN_WORKER=$*_worker $(PLUGIN_FLAGS)

$(BIN)/libinstant.so: programs/instant.c $(SCENARIO_DEPS)
	$(BUILD_C) -shared -fPIC -fvisibility=hidden $(LINK_RUNTIME)

$(BIN)/loader: programs/loader.c $(SCENARIO_DEPS)
	$(BUILD_C) $(LINK_SYSTEM)

$(BIN)/launcher: programs/launcher.c $(SCENARIO_DEPS)
	$(BUILD_C) -static -s

$(BIN)/golauncher: programs/golauncher/main.go
	CGO_ENABLED=0 $(GO) build -buildvcs=false -ldflags=-s -o $@ $<

# The driver under a name that vramprof does not know, so that only the runtime is hooked.
$(LIB)/libopaque.so: $(call objects,driver) $(call objects,common) | $(LIB)
	$(SIM_LINK)

# The resolver lets a scenario skip on a driver that lacks a call. The others run only on the simulator.
RECENT := $(addprefix $(BIN)/,green locations recent overheads)
PROGRAMS += $(RECENT)
$(BIN)/green $(BIN)/locations: RECENT_FLAGS := -DRESOLVED $(LINK_SYSTEM)
$(BIN)/recent $(BIN)/overheads: RECENT_FLAGS := $(LINK_DRIVER)
$(RECENT): $(BIN)/%: programs/%.c $(SCENARIO_DEPS)
	$(BUILD_C) $(RECENT_FLAGS)

PROGRAMS += $(BIN)/libsleeper.so
$(BIN)/libsleeper.so: programs/sleeper.c $(SCENARIO_DEPS)
	$(BUILD_C) -shared -fPIC -DRESOLVED $(LINK_SYSTEM)

PROGRAMS += $(BIN)/generated $(BIN)/addon.node

$(BIN)/generated: programs/generated.c $(SCENARIO_DEPS)
	$(BUILD_C) $(LINK_RUNTIME)

$(BIN)/addon.node: programs/addon.c $(SCENARIO_DEPS)
	$(BUILD_C) -shared -fPIC $(LINK_RUNTIME)

# Only the GPU bundle has this one. NVIDIA_LIB is the folder of NVIDIA's static runtime.
$(BIN)/runtime-nvidia: programs/runtime.c $(SCENARIO_DEPS)
	$(BUILD_C) -DNVIDIA_RUNTIME $(NVIDIA_LIB)/libcudart_static.a -lrt $(LINK_SYSTEM)

# Binding a function at its first call would take more of a small stack than the call itself.
PROGRAMS += $(BIN)/host
$(BIN)/host: programs/host.cc $(SCENARIO_DEPS)
	$(BUILD_CXX) $(LINK_RUNTIME) -Wl,-z,now
