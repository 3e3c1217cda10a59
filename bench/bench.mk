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

# The report leaves out those that cannot be installed.
BENCH_PROGRAMS = hpcc lammps libfftw3-mpi-dev libpetsc-real3.18-dev libpetsc3.18-dev-examples nwchem-data nwchem-openmpi

# make bench measures us beside the peers, and writes docs/performance.md's tables and plots. BENCH_ARGS narrows it.
.PHONY: bench
bench:
	@scripts/packages install $(BUILD_PACKAGES) iproute2 libopenmpi-dev libucx-dev openmpi-bin python3 \
	    valgrind $$(command -v micromamba >/dev/null || echo ucx-utils)
	-@scripts/packages install $(BENCH_PROGRAMS)
	@$(MAKE) -s -j$$(nproc) all benchmarks
	bench/drivers/report $(BENCH_ARGS)
