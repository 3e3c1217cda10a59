# make benchmarks    builds each bench/NAME.c, other than the probes, as $(BUILD)/bench/NAME
BENCHMARKS := $(patsubst %.c,$(BUILD)/%,$(filter-out %_probe.c,$(wildcard bench/*.c)))

.PHONY: benchmarks
benchmarks: $(BENCHMARKS)

$(BUILD)/obj/bench/%.o: bench/%.c | packages
	@mkdir -p $(@D)
	$(CC) $(PUBLIC_FLAGS) $(ALL_CFLAGS) -c $< -o $@

$(BENCHMARKS): $(BUILD)/bench/%: $(BUILD)/obj/bench/%.o $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $< $(LINK_BTLOFI) $(HWLOC_LIBS) -lm -o $@
