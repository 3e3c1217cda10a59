# make test       installs what is missing, builds, and runs tests/run on EVERYDAY_LINKS with TEST_ARGS
# make test-all   does the same, and then runs it on OTHER_LINKS
# make tests      only builds. Other makefiles add what the suite needs as prerequisites of this target.
EVERYDAY_LINKS = unit shim local tcp shim-connected
OTHER_LINKS = shm rxm sockets shim-verbs shim-efa-direct shim-cxi shim-efa shim-opx shim-psm2 shim-psm3 shim-unknown
TEST_PACKAGES = libcriterion-dev g++ iproute2 lld locales
# These folders hold programs and libraries of their own, which are not part of the Criterion suite.
OUTSIDE_SUITE = tests/arm/% tests/shim/% tests/fuzz/% tests/mpi/% tests/release/%
TEST_SOURCES := $(sort $(filter-out $(OUTSIDE_SUITE),$(wildcard tests/*/*.c)) $(wildcard tests/link/*/*.c tests/shim/tests/*.c))
TEST_OBJECTS = $(TEST_SOURCES:%.c=$(BUILD)/obj/%.o)
TEST_FLAGS = $(SOURCE_FLAGS) -Itests $(shell $(PKG_CONFIG) --cflags criterion 2>/dev/null)
SUITE = $(BUILD)/tests/suite
# tests/run preloads this into the programs that tests start, which a sanitizer's library does not allow.
SLOW_STARTS = $(if $(SANITIZE),,$(BUILD)/tests/slow_starts.so)

.PHONY: test test-all tests

$(TEST_OBJECTS): $(BUILD)/obj/%.o: %.c | packages
	@mkdir -p $(@D)
	$(CC) $(TEST_FLAGS) $(ALL_CFLAGS) -c $< -o $@

# Linked with the library's objects, so that unit tests can reach inside.
$(SUITE): $(TEST_OBJECTS) $(OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(filter %.o,$^) $(DEPENDENCY_LIBS) $(shell $(PKG_CONFIG) --libs criterion) -lm -o $@

$(BUILD)/tests/slow_starts.so: tests/support/slow_starts.c | packages
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -Wall -Wextra -fPIC -shared $(CFLAGS) $(LDFLAGS) $< -ldl -o $@

tests: all $(SUITE) $(SLOW_STARTS)

test:
	@scripts/packages install $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@$(MAKE) -s -j$$(nproc) tests
	@tests/run --build $(BUILD) --links '$(EVERYDAY_LINKS)' $(TEST_ARGS)

test-all: test
	@tests/run --build $(BUILD) --links '$(OTHER_LINKS)' $(TEST_ARGS)
