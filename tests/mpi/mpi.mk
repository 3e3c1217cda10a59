# make test-mpi          installs what is missing, builds, and runs tests/mpi/run with TEST_ARGS
# make test-mpi5         the same on Open MPI 5.0, which it gets into the folder OPENMPI5
# make test-mpi-short, make test-mpi5-short    their short forms
MPI_TEST_PACKAGES = libopenmpi-dev openmpi-bin netpipe-openmpi iproute2 locales
MPI_CASES = $(BUILD)/tests/mpi
MPI_CASE_FLAGS = -std=c11 -D_GNU_SOURCE $(CPPFLAGS) -Wall -Wextra $(ALL_LDFLAGS)
OPENMPI5 ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/btlofi-openmpi5
# Debian's Open MPI 4.1 has no CUDA. conda-forge's build of the same version has, and gets a plugin of its own.
OPENMPI_CUDA ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/btlofi-openmpi4-cuda
HAS_OPENMPI_CUDA = $(wildcard $(OPENMPI_CUDA)/bin/mpirun)$(shell command -v micromamba)
CUDA_DRIVER = $(BUILD)/tests/cuda/libcuda.so.1
CUDA_PLUGIN = $(BUILD)/tests/cuda/openmpi/btlofi-4.1.so

.PHONY: test-mpi test-mpi-short test-mpi5 test-mpi5-short

$(MPI_CASES): $(wildcard tests/mpi/*.[ch])
	@mkdir -p $(@D)
	OMPI_CC='$(CC)' $(MPICC) $(MPI_CASE_FLAGS) $(filter %.c,$^) -o $@

$(MPI_CASES)5: $(wildcard tests/mpi/*.[ch])
	@mkdir -p $(@D)
	$(CC) $(MPI_CASE_FLAGS) -isystem $(OPENMPI5)/run/include $(filter %.c,$^) \
	    -L$(OPENMPI5)/run/lib -Wl,-rpath,$(OPENMPI5)/run/lib -lmpi -o $@

$(CUDA_DRIVER): tests/mpi/cuda/driver.c
	@mkdir -p $(@D)
	$(CC) $(MPI_CASE_FLAGS) -shared -fPIC -Wl,-soname,$(@F) $< -o $@

$(CUDA_PLUGIN): $(PLUGIN) tests/mpi/cuda/opal_config.h
	@mkdir -p $(@D)
	cp -P $(PLUGIN_FOLDER)/mca_* $(@D)
	$(CC) -isystem tests/mpi/cuda $(filter-out -MMD -MP,$(PLUGIN_FLAGS)) -shared $(ALL_LDFLAGS) $(PLUGIN_SOURCES) \
	    -L$(BUILD)/lib -lbtlofi -Wl,-rpath,'$$ORIGIN/../../../lib' $(OPENMPI_LIBDIR:%=-L%) -lmpi -o $@

$(OPENMPI_CUDA)/bin/mpirun:
	micromamba create -yq -p $(OPENMPI_CUDA) -c conda-forge \
	    openmpi=$$($(MPICC) --showme:version 2>&1 | grep -o '4\.1\.[0-9]*') >/dev/null

test-mpi test-mpi5: MPI_TEST_PACKAGES += hpcc
test-mpi-short test-mpi5-short: MPI_TEST_FORM = --short
test-mpi test-mpi-short:
	@scripts/packages install $(BUILD_PACKAGES) $(MPI_TEST_PACKAGES)
	@$(MAKE) -s -j$$(nproc) all $(MPI_CASES) $(CUDA_DRIVER) $(SHIM) \
	    $(if $(HAS_OPENMPI_CUDA),$(CUDA_PLUGIN) $(OPENMPI_CUDA)/bin/mpirun)
	@tests/mpi/run --build $(BUILD) $(if $(HAS_OPENMPI_CUDA),--cuda $(OPENMPI_CUDA)) $(MPI_TEST_FORM) $(TEST_ARGS)

test-mpi5 test-mpi5-short:
ifeq ($(wildcard $(OPENMPI5)/run)$(shell command -v micromamba),)
	@echo 'SKIPPED: Open MPI 5.0, because there is no micromamba to get it with'
else
	@scripts/packages install $(BUILD_PACKAGES) $(MPI_TEST_PACKAGES)
	@tests/mpi/get-openmpi5 $(OPENMPI5)
	@$(MAKE) -s -j$$(nproc) all $(CUDA_DRIVER) $(SHIM)
	@$(MAKE) -s -j$$(nproc) all $(MPI_CASES)5 OPENMPI_HEADERS='$(OPENMPI5)/include $(OPENMPI5)/include/openmpi' \
	    OPENMPI_LIBDIR=$(OPENMPI5)/run/lib
	@tests/mpi/run --build $(BUILD) --openmpi5 $(OPENMPI5)/run $(MPI_TEST_FORM) $(TEST_ARGS)
endif
