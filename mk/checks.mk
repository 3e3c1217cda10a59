# make lint           the formatter, the linter, the compiler as type checker, the floors, and the generated docs
# make abi            holds the library to each release's baseline, tests/abi/VERSION.xml, which is never regenerated
# make test-install   installs from a tarball, a clone and Debian packages, and builds programs against each
C_FILES = $(shell find include src shmem tools plugins examples tests bench -name '*.[ch]' | sort)
STRICT = -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Werror
PRODUCT_FILES = $(filter src/%.c shmem/%.c tools/%.c $(if $(PLUGIN),plugins/%.c),$(C_FILES))
LINT_FLAGS = $(SOURCE_FLAGS) -Itools -Itests -Ishmem/include $(PLUGIN_INCLUDES)
# How far the path-by-path analyser goes in each function. Its own default, 225000, doubles the time.
ANALYZER_STEPS = 50000
# Only make bench installs FFTW.
UNTIDIED = $(if $(wildcard /usr/include/fftw3-mpi.h),,bench/probes/transform.c)
TIDY_STAMPS = $(patsubst %,$(BUILD)/tidy/%.done,$(filter-out $(UNTIDIED),$(filter %.c,$(C_FILES))))
ABI_FLAGS = --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed --drop-undefined-syms \
            --exported-interfaces-only --suppressions tests/abi/opaque.abignore

.PHONY: lint lint-format lint-types lint-headers lint-floors lint-cycles lint-docs lint-man docs abi test-install

lint: lint-format lint-types lint-headers lint-floors lint-cycles lint-docs lint-man $(TIDY_STAMPS)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-types:
	@$(CC) $(LINT_FLAGS) $(STRICT) -fsyntax-only $(PRODUCT_FILES)

# Each header stands alone, in C11 and C++, and the library exports exactly what they declare.
lint-headers: $(SHARED) $(STATIC)
	@for header in include/btl/*.h; do \
	    $(CC) -std=c11 -pedantic $(STRICT) -Iinclude -fsyntax-only -x c $$header && \
	    $(CXX) -std=c++11 -pedantic -Wall -Wextra -Werror -Iinclude -fsyntax-only -x c++ $$header || exit; done
	@sed -n 's/^BTL_API[^(]*[ *]\(btl_[a-z_]*\)(.*/\1/p' include/btl/*.h | sort >$(BUILD)/declared
	@nm -D --defined-only $(SHARED) | sed -n 's/.* [^A] \([^@]*\).*/\1/p' | sort | diff $(BUILD)/declared -
	@nm -g --defined-only $(STATIC) | sed -n 's/.* . //p' | sort | diff $(BUILD)/declared -

lint-floors: $(OBJECTS)
	@scripts/floors $(BUILD) $(SOURCE_FLAGS)

# mk/openmpi.mk and mk/shmem.mk are read after this file, so their variables are expanded a second time.
lint-cycles: $$(PLUGIN_OBJECTS) $$(SHMEM_OBJECTS)
	@scripts/no-cycles $^

PARAMETERS_PAGE = { sed '/^| Parameter |/,$$d' docs/parameters.md; scripts/params-table $(BUILD)/bin/btl_info; }

docs: $(BUILD)/bin/btl_info
	$(PARAMETERS_PAGE) >$(BUILD)/parameters.md
	cp $(BUILD)/parameters.md docs/parameters.md

lint-docs: $(BUILD)/bin/btl_info
	@$(PARAMETERS_PAGE) | diff docs/parameters.md - || { echo 'docs/parameters.md is out of date: make docs'; exit 1; }

lint-man: man
	@tests/man $(BUILD)

$(BUILD)/tidy/%.done: % .clang-tidy $(filter %.h,$(C_FILES))
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(LINT_FLAGS) -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_STEPS) \
	    >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

abi: $(SHARED)
	@abidw $(ABI_FLAGS) $(SHARED) >$(BUILD)/abi.xml
	@for baseline in tests/abi/*.xml; do \
	    abidiff --no-added-syms --suppressions tests/abi/growth.abignore $$baseline $(BUILD)/abi.xml || \
	    { echo "The ABI of $$baseline is broken."; exit 1; }; done
	@echo 'The ABI holds.'

test-install:
	@scripts/packages install $(BUILD_PACKAGES) clang cmake dpkg-dev g++ git iproute2 libopenmpi-dev openmpi-bin man-db
	@tests/install
