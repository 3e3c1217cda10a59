# make fuzz         runs each libFuzzer target for FUZZ_SECONDS; `make fuzz-packet` and so on run one
# What they learn, and any input that fails, stay in $(BUILD)/fuzz.
FUZZ_PACKAGES = clang libclang-rt-dev
FUZZ_SECONDS ?= 3
FUZZ_CC ?= clang

FUZZ_TARGETS = packet address key handshake root service params
FUZZ_DIR = $(BUILD)/fuzz
FUZZ_FLAGS = -O1 -g -pthread -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
# Leaks are looked for once, at exit: a search after each input would take most of the time.
FUZZ_OPTIONS = -timeout=20 -max_len=4096 -detect_leaks=0
# void_link.c stands in for the fabric, so that no input can make a target reach a network.
FUZZ_SOURCES = $(filter-out src/link/fabric/%,$(SOURCES)) tests/fuzz/void_link.c tests/fuzz/support.c
FUZZ_OBJECTS = $(FUZZ_SOURCES:%.c=$(BUILD)/obj/fuzz/%.o)

.PHONY: fuzz $(FUZZ_TARGETS:%=fuzz-%)

$(BUILD)/obj/fuzz/%.o: %.c | packages
	@mkdir -p $(@D)
	$(FUZZ_CC) $(PUBLIC_FLAGS) -Isrc -Wall -Wextra -MMD -MP $(FUZZ_FLAGS) -c $< -o $@

# Not position-independent, so that an address in an input means the same in every run.
$(FUZZ_TARGETS:%=$(FUZZ_DIR)/%): $(FUZZ_DIR)/%: $(BUILD)/obj/fuzz/tests/fuzz/%.o $(FUZZ_OBJECTS)
	@mkdir -p $(@D)
	$(FUZZ_CC) $(FUZZ_FLAGS) -no-pie -Wl,--wrap=sched_yield $^ $(shell $(PKG_CONFIG) --libs hwloc libsodium) -o $@

$(FUZZ_DIR)/packet: $(BUILD)/obj/fuzz/tests/fuzz/scene.o

$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: $(FUZZ_DIR)/%
	@mkdir -p $<.corpus
	@FUZZ_SEEDS=$<.corpus $< -max_total_time=$(FUZZ_SECONDS) $(FUZZ_OPTIONS) -artifact_prefix=$<- $<.corpus \
	    >$<.log 2>&1 || { tail -n 60 $<.log; exit 1; }
	@echo "$*: $$(grep DONE $<.log)"

fuzz:
	@scripts/packages install $(BUILD_PACKAGES) $(FUZZ_PACKAGES)
	@$(MAKE) -s -j$$(nproc) $(FUZZ_TARGETS:%=fuzz-%)
