# make test-mpi          installs what is missing, builds, and runs tests/mpi/run with TEST_ARGS
# make test-mpi5         the same on Open MPI 5.0, which it gets into the folder OPENMPI5
# make test-mpi-short, make test-mpi5-short    their short forms
MPI_TEST_PACKAGES = libopenmpi-dev openmpi-bin netpipe-openmpi iproute2
MPI_CASES = $(BUILD)/tests/mpi
MPI_CASE_FLAGS = -std=c11 -D_GNU_SOURCE $(CPPFLAGS) -Wall -Wextra $(ALL_LDFLAGS)
OPENMPI5 ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/btlofi-openmpi5

.PHONY: test-mpi test-mpi-short test-mpi5 test-mpi5-short

$(MPI_CASES): $(wildcard tests/mpi/*.[ch])
	@mkdir -p $(@D)
	OMPI_CC='$(CC)' $(MPICC) $(MPI_CASE_FLAGS) $(filter %.c,$^) -o $@

$(MPI_CASES)5: $(wildcard tests/mpi/*.[ch])
	@mkdir -p $(@D)
	$(CC) $(MPI_CASE_FLAGS) -isystem $(OPENMPI5)/run/include $(filter %.c,$^) \
	    -L$(OPENMPI5)/run/lib -Wl,-rpath,$(OPENMPI5)/run/lib -lmpi -o $@

test-mpi test-mpi5: MPI_TEST_PACKAGES += hpcc
test-mpi-short test-mpi5-short: MPI_TEST_FORM = --short
test-mpi test-mpi-short:
	@scripts/packages install $(BUILD_PACKAGES) $(MPI_TEST_PACKAGES)
	@$(MAKE) -s -j$$(nproc) all $(MPI_CASES)
	@tests/mpi/run --build $(BUILD) $(MPI_TEST_FORM) $(TEST_ARGS)

test-mpi5 test-mpi5-short:
ifeq ($(wildcard $(OPENMPI5)/run)$(shell command -v micromamba),)
	@echo 'SKIPPED: Open MPI 5.0, because there is no micromamba to get it with'
else
	@scripts/packages install $(BUILD_PACKAGES) $(MPI_TEST_PACKAGES)
	@tests/mpi/get-openmpi5 $(OPENMPI5)
	@$(MAKE) -s -j$$(nproc) all
	@$(MAKE) -s -j$$(nproc) all $(MPI_CASES)5 OPENMPI_HEADERS='$(OPENMPI5)/include $(OPENMPI5)/include/openmpi' \
	    OPENMPI_LIBDIR=$(OPENMPI5)/run/lib
	@tests/mpi/run --build $(BUILD) --openmpi5 $(OPENMPI5)/run $(MPI_TEST_FORM) $(TEST_ARGS)
endif
