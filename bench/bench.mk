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

# make bench measures us beside the peers, and writes docs/performance.md's tables and plots. BENCH_ARGS narrows it.
.PHONY: bench
bench:
	@scripts/packages install $(BUILD_PACKAGES) hpcc iproute2 lammps libopenmpi-dev libucx-dev openmpi-bin python3 \
	    valgrind $$(command -v micromamba >/dev/null || echo ucx-utils)
	@$(MAKE) -s -j$$(nproc) all benchmarks
	bench/report $(BENCH_ARGS)
