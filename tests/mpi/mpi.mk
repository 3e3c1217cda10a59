# make test-mpi          installs what is missing, builds, and runs tests/mpi/run with TEST_ARGS
# make test-mpi-short    its short form
MPI_TEST_PACKAGES = libopenmpi-dev openmpi-bin netpipe-openmpi iproute2
MPI_CASES = $(BUILD)/tests/mpi

.PHONY: test-mpi test-mpi-short

$(MPI_CASES): $(wildcard tests/mpi/*.[ch])
	@mkdir -p $(@D)
	OMPI_CC='$(CC)' $(MPICC) -std=c11 -D_GNU_SOURCE $(CPPFLAGS) -Wall -Wextra $(ALL_LDFLAGS) $(filter %.c,$^) -o $@

test-mpi: MPI_TEST_PACKAGES += hpcc
test-mpi-short: MPI_TEST_FORM = --short
test-mpi test-mpi-short:
	@scripts/packages install $(BUILD_PACKAGES) $(MPI_TEST_PACKAGES)
	@$(MAKE) -s -j$$(nproc) all $(MPI_CASES)
	@tests/mpi/run --build $(BUILD) $(MPI_TEST_FORM) $(TEST_ARGS)
