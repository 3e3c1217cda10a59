# The Open MPI plugin, built when config.mk leads to the developer headers of Open MPI 4.1 or 5.0.
# Builds for both can share one $(BUILD): Open MPI loads the loader, which picks btlofi-SERIES.so.
OPENMPI_TREE_FOLDERS = . opal/include ompi/include orte/include 3rd-party/*/include 3rd-party/libevent-* \
    opal/mca/hwloc/hwloc*/hwloc/include opal/mca/event/libevent*/libevent opal/mca/event/libevent*/libevent/include
OPENMPI_HEADERS ?= $(if $(OPENMPI_SOURCE),$(wildcard $(OPENMPI_TREE_FOLDERS:%=$(OPENMPI_SOURCE)/%))) \
    $(shell $(MPICC) --showme:incdirs 2>/dev/null)
OPENMPI_LIBDIR ?= $(shell $(MPICC) --showme:libdirs 2>/dev/null)
OPENMPI_INCLUDES := $(strip $(OPENMPI_HEADERS))
openmpi_header = $(firstword $(wildcard $(OPENMPI_INCLUDES:%=%/$(1))))
OPENMPI_SERIES := $(if $(call openmpi_header,opal/mca/btl/btl.h),$(shell \
    sed -n 's/^.define OMPI_M[A-Z]*OR_VERSION //p' $(call openmpi_header,mpi.h) | paste -sd .))

PLUGIN_ALIASES = mca_pml_btlofi.so mca_coll_btlofi.so mca_osc_btlofi.so
ifneq ($(filter 4.1 5.0,$(OPENMPI_SERIES)),)
PLUGIN_FOLDER = $(BUILD)/lib/openmpi
PLUGIN_LOADER = $(PLUGIN_FOLDER)/mca_btl_btlofi.so
PLUGIN_BUILD = $(PLUGIN_FOLDER)/btlofi-$(OPENMPI_SERIES).so
PLUGIN = $(PLUGIN_LOADER) $(PLUGIN_ALIASES:%=$(PLUGIN_FOLDER)/%) $(PLUGIN_BUILD)
PLUGIN_SOURCES = $(filter-out %/loader.c,$(wildcard plugins/openmpi/*.c plugins/openmpi/*/*.c))
PLUGIN_OBJECTS = $(PLUGIN_SOURCES:plugins/openmpi/%.c=$(BUILD)/obj/openmpi-$(OPENMPI_SERIES)/%.o)
PLUGIN_INCLUDES = $(OPENMPI_INCLUDES:%=-isystem %) -idirafter plugins/openmpi/missing
# Open MPI's inline lists swap 16 bytes at once.
PLUGIN_TARGET := $(if $(filter x86_64%,$(shell $(CC) -dumpmachine)),-mcx16)
PLUGIN_FLAGS = $(PLUGIN_INCLUDES) $(PLUGIN_TARGET) $(PUBLIC_FLAGS) -fPIC -fvisibility=hidden -fno-plt $(ALL_CFLAGS)

all: $(PLUGIN)

$(PLUGIN_OBJECTS): $(BUILD)/obj/openmpi-$(OPENMPI_SERIES)/%.o: plugins/openmpi/%.c | packages
	@mkdir -p $(@D)
	$(CC) $(PLUGIN_FLAGS) -c $< -o $@

# Linked to libmpi, or it would not load into an interpreter that opened MPI privately.
$(PLUGIN_BUILD): $(PLUGIN_OBJECTS) $(SHARED)
	@mkdir -p $(@D)
	$(CC) -shared $(ALL_LDFLAGS) $(PLUGIN_OBJECTS) -L$(BUILD)/lib -lbtlofi -Wl,-rpath,'$$ORIGIN/..' \
	    $(OPENMPI_LIBDIR:%=-L%) -lmpi -o $@

$(PLUGIN_LOADER): plugins/openmpi/loader.c plugins/openmpi/loader.h | packages
	@mkdir -p $(@D)
	$(CC) $(filter-out -MMD -MP,$(PLUGIN_FLAGS)) -shared $(LDFLAGS) $< -Wl,-rpath,'$$ORIGIN',-z,nodelete -o $@

$(PLUGIN_ALIASES:%=$(PLUGIN_FOLDER)/%): | $(PLUGIN_LOADER)
	ln -sf mca_btl_btlofi.so $@
endif
