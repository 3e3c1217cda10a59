# The OpenSHMEM programs that the suite runs. They are built as a user's are, and unoptimised, which is quickest.
SHMEM_CASES = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/shmem/cases/*.c))
SHMEM_PROGRAMS = $(addprefix $(BUILD)/tests/shmem/,cases old profiled plus gups bucket-sort)
SHMEM_TEST_FLAGS = -Wall -Wextra $(SANITIZE_FLAGS)
SHMEM_TEST_NEEDS = $(WRAPPERS) $(BUILD)/lib/libbtlshmem.so $(wildcard shmem/include/*.h)
OSHCC = SHMEM_CC='$(CC)' $(BUILD)/bin/btl_oshcc $(SHMEM_TEST_FLAGS)

$(SHMEM_CASES): $(BUILD)/obj/%.o: %.c | $(WRAPPERS)
	@mkdir -p $(@D)
	$(OSHCC) -std=c11 -D_GNU_SOURCE -MMD -MP -c $< -o $@

$(BUILD)/tests/shmem/cases: $(SHMEM_CASES) $(SHMEM_TEST_NEEDS)
	@mkdir -p $(@D)
	$(OSHCC) $(SHMEM_CASES) -o $@

$(BUILD)/tests/shmem/old: private SHMEM_TEST_FLAGS += -std=gnu99

$(BUILD)/tests/shmem/%: tests/shmem/programs/%.c $(SHMEM_TEST_NEEDS)
	@mkdir -p $(@D)
	$(OSHCC) $< -o $@

$(BUILD)/tests/shmem/%: examples/shmem/%.c $(SHMEM_TEST_NEEDS)
	@mkdir -p $(@D)
	$(OSHCC) -std=c11 -pedantic $< -o $@

$(BUILD)/tests/shmem/%: tests/shmem/programs/%.cpp $(SHMEM_TEST_NEEDS)
	@mkdir -p $(@D)
	SHMEM_CXX='$(CXX)' $(BUILD)/bin/btl_oshc++ -std=c++11 $(SHMEM_TEST_FLAGS) $< -o $@

tests: $(SHMEM_PROGRAMS)
