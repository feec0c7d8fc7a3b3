# The GPU bundle's probes of the driver, and the nvidia-smi of its tests. testdata/Makefile defines
# the variables.

PROGRAMS += $(addprefix $(BIN)/gpu/,driver_costs driver_habits context_calls smi_standin)

$(BIN)/gpu/driver_costs $(BIN)/gpu/driver_habits: $(BIN)/gpu/%: gpu/%.c gpu/card.h $(SCENARIO_DEPS)
	$(BUILD_C) $(LINK_DRIVER) $(LINK_NVML)

$(BIN)/gpu/context_calls: gpu/context_calls.c $(SCENARIO_DEPS)
	$(BUILD_C) $(LINK_RUNTIME)

$(BIN)/gpu/smi_standin: gpu/smi_standin.c $(SCENARIO_DEPS)
	$(BUILD_C) $(LINK_NVML)
