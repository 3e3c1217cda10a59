# The Open MPI plugin, built when MPICC leads to the developer headers of an Open MPI with BTL interface 3.1.
OPENMPI_INCLUDES := $(shell $(MPICC) --showme:incdirs 2>/dev/null)
OPENMPI_BTL_HEADER := $(firstword $(wildcard $(OPENMPI_INCLUDES:%=%/opal/mca/btl/btl.h)))

ifneq ($(if $(OPENMPI_BTL_HEADER),$(shell grep -l 'define BTL_VERSION 310' $(OPENMPI_BTL_HEADER))),)
PLUGIN = $(BUILD)/lib/openmpi/mca_btl_btlofi.so
PLUGIN_OBJECTS = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard plugins/openmpi/*.c))
PLUGIN_FLAGS = $(PUBLIC_FLAGS) $(OPENMPI_INCLUDES:%=-isystem %)

all: $(PLUGIN)

$(PLUGIN_OBJECTS): $(BUILD)/obj/%.o: %.c | packages
	@mkdir -p $(@D)
	$(CC) $(PLUGIN_FLAGS) -fPIC -fvisibility=hidden $(ALL_CFLAGS) -c $< -o $@

# Linked to libopen-pal, or it would not load into an interpreter that opened MPI privately.
$(PLUGIN): $(PLUGIN_OBJECTS) $(SHARED)
	@mkdir -p $(@D)
	$(CC) -shared $(ALL_LDFLAGS) $(PLUGIN_OBJECTS) -L$(BUILD)/lib -lbtlofi -Wl,-rpath,'$$ORIGIN/..' \
	    $(addprefix -L,$(shell $(MPICC) --showme:libdirs)) -lopen-pal -o $@
endif
