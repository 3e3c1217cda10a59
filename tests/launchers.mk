# make test-launchers   the tools and examples under Open MPI's and MPICH's launchers, and across network namespaces
LAUNCHER_PACKAGES = openmpi-bin mpich libpmix-dev iproute2
LAUNCHED_EXAMPLES = $(addprefix $(BUILD)/launched/,03-stencil 04-histogram 05-chain 08-recover)
LAUNCHED_PROGRAMS = $(addprefix $(BUILD)/launched/,aborter rejoiner)

.PHONY: test-launchers

$(LAUNCHED_EXAMPLES): $(BUILD)/launched/%: examples/%.c $(SHARED)
	@mkdir -p $(@D)
	$(CC) -std=c11 -Wall -Wextra -Iinclude $(ALL_LDFLAGS) $< $(LINK_BTLOFI) -o $@

$(LAUNCHED_PROGRAMS): $(BUILD)/launched/%: tests/job/programs/%.c $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(PUBLIC_FLAGS) -Wall -Wextra $(ALL_LDFLAGS) $< $(LINK_BTLOFI) -o $@

test-launchers:
	@scripts/packages install $(BUILD_PACKAGES) $(LAUNCHER_PACKAGES)
	@$(MAKE) -s -j$$(nproc) $(TOOLS) $(LAUNCHED_EXAMPLES) $(LAUNCHED_PROGRAMS) \
	    $(addprefix $(BUILD)/tests/shmem/,cases exits then-mpi)
	@tests/launchers $(BUILD)
