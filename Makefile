# make            the libraries, the tools and, where Open MPI's headers are present, its plugin
# make run        installs what is missing, builds, and measures two processes
# make test       installs what is missing, builds, and runs the tests
# The other targets stand in mk/, tests/ and bench/. config.mk has all that a builder may set.
include config.mk

VERSION := $(shell sed -n "s/^.define BTL_VERSION_[A-Z]\{5\} //p" include/btl/types.h | paste -sd .)
SONAME = libbtlofi.so.1
BUILD_PACKAGES = gcc pkg-config libfabric-dev libhwloc-dev libsodium-dev uthash-dev

# libfabric is not linked, but loaded on first use.
DEPENDENCIES = hwloc libsodium $(if $(filter yes,$(PMIX)),pmix)
DEPENDENCY_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libfabric $(DEPENDENCIES) 2>/dev/null))
DEPENDENCY_LIBS := $(shell $(PKG_CONFIG) --libs $(DEPENDENCIES) 2>/dev/null) -pthread -ldl
HWLOC_LIBS := $(shell $(PKG_CONFIG) --libs hwloc 2>/dev/null)

SANITIZE_FLAGS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
PUBLIC_FLAGS = -std=c11 -D_GNU_SOURCE -Iinclude $(DEPENDENCY_CFLAGS) $(CPPFLAGS)
SOURCE_FLAGS = $(PUBLIC_FLAGS) -Isrc $(if $(filter yes,$(PMIX)),-DHAVE_PMIX)
# Joining neighbouring fields into vector loads stalls the hot paths, which have just stored those fields one by one.
ALL_CFLAGS = -Wall -Wextra -fno-tree-slp-vectorize -pthread -MMD -MP $(SANITIZE_FLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread $(SANITIZE_FLAGS) $(CFLAGS) $(LDFLAGS)
# For a program or plugin one folder below $(BUILD), or below the prefix.
LINK_BTLOFI = -L$(BUILD)/lib -lbtlofi -Wl,-rpath,'$$ORIGIN/../lib'

SOURCES := $(sort $(wildcard src/*/*.c src/*/*/*.c))
OBJECTS = $(SOURCES:%.c=$(BUILD)/obj/%.o)
SHARED = $(BUILD)/lib/libbtlofi.so
STATIC = $(BUILD)/lib/libbtlofi.a
TOOL_NAMES := $(filter-out common,$(notdir $(wildcard tools/*)))
TOOLS = $(TOOL_NAMES:%=$(BUILD)/bin/btl_%)
tool_objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tools/$(1)/*.c))
TOOLS_COMMON = $(BUILD)/obj/tools/common.a

.PHONY: all packages run clean
.DELETE_ON_ERROR:

all: $(SHARED) $(STATIC) $(TOOLS)

packages:
	@CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' PKG_CONFIG='$(PKG_CONFIG)' scripts/packages check $(BUILD_PACKAGES)

$(BUILD)/obj/src/%.o: src/%.c | packages
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) -fPIC -fvisibility=hidden -fno-semantic-interposition $(ALL_CFLAGS) -c $< -o $@

# So that installing libpmix later takes effect.
$(BUILD)/obj/src/bootstrap/pmix.o: $(BUILD)/pmix.$(PMIX)
$(BUILD)/pmix.$(PMIX):
	@mkdir -p $(@D) && rm -f $(BUILD)/pmix.* && touch $@

$(BUILD)/obj/tools/%.o: tools/%.c | packages
	@mkdir -p $(@D)
	$(CC) $(PUBLIC_FLAGS) -Itools $(ALL_CFLAGS) -c $< -o $@

# nodelete: thread-exit and fork handlers must outlive a dlclose.
$(SHARED): $(OBJECTS) src/btlofi.map
	@mkdir -p $(@D)
	$(CC) -shared -Wl,-soname,$(SONAME),--version-script=src/btlofi.map,-z,nodelete $(ALL_LDFLAGS) \
	    $(OBJECTS) $(DEPENDENCY_LIBS) -o $@.$(VERSION)
	ln -sf $(@F).$(VERSION) $(@D)/$(SONAME)
	ln -sf $(SONAME) $@

# An archive holds one object with its inner names made local, so that it too shows only the public ones.
define archive
@mkdir -p $(@D)
$(CC) -r -nostdlib $^ -o $(BUILD)/obj/$(@F:.a=.o)
$(OBJCOPY) --localize-hidden $(BUILD)/obj/$(@F:.a=.o)
rm -f $@
$(AR) rcs $@ $(BUILD)/obj/$(@F:.a=.o)
endef

$(STATIC): $(OBJECTS)
	$(archive)

# A tool takes only what it uses of this and of the library, so btl_run does not load libfabric.
$(TOOLS_COMMON): $(call tool_objects,common)
	rm -f $@
	$(AR) rcs $@ $^

.SECONDEXPANSION:
$(TOOLS): $(BUILD)/bin/btl_%: $$(call tool_objects,%) $(TOOLS_COMMON) $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(filter %.o %.a,$^) -Wl,--as-needed $(LINK_BTLOFI) $(HWLOC_LIBS) -o $@

run:
	@scripts/packages install $(BUILD_PACKAGES)
	@$(MAKE) -s -j$$(nproc) $(BUILD)/bin/btl_pingpong
	@scripts/tour $(BUILD)/bin/btl_pingpong

clean:
	rm -rf $(BUILD)

include $(sort $(wildcard mk/*.mk tests/*.mk tests/*/*.mk bench/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
