# library/ has the benchmarks of our own calls. probes/ has the programs that run on the peers, and those that run on any
# MPI or OpenSHMEM. drivers/ builds the probes, and runs both kinds.
#
# make benchmarks    builds each bench/library/NAME.c as $(BUILD)/bench/NAME
BENCHMARKS := $(patsubst bench/library/%.c,$(BUILD)/bench/%,$(wildcard bench/library/*.c))

.PHONY: benchmarks
benchmarks: $(BENCHMARKS)

$(BUILD)/obj/bench/%.o: bench/%.c | packages
	@mkdir -p $(@D)
	$(CC) $(PUBLIC_FLAGS) $(ALL_CFLAGS) -c $< -o $@

# It makes up addresses, so it needs their layout.
$(BUILD)/obj/bench/library/scale.o: PUBLIC_FLAGS += -Isrc

$(BENCHMARKS): $(BUILD)/bench/%: $(BUILD)/obj/bench/library/%.o $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $< $(LINK_BTLOFI) $(HWLOC_LIBS) -lm -o $@

# make bench measures us beside the peers, and writes docs/performance.md's tables and plots. BENCH_ARGS narrows it.
.PHONY: bench
bench:
	@scripts/packages install $(BUILD_PACKAGES) hpcc iproute2 lammps libopenmpi-dev libucx-dev openmpi-bin python3 \
	    valgrind $$(command -v micromamba >/dev/null || echo ucx-utils)
	@$(MAKE) -s -j$$(nproc) all benchmarks
	bench/drivers/report $(BENCH_ARGS)
