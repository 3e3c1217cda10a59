# The OpenSHMEM programs that the suite runs. They are built as a user's are, and unoptimised, which is quickest.
SHMEM_CASES = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/shmem/cases/*.c))
LAYOUTS = pie no_pie gold lld no_relro large_pages medium_model large_model mixed_code far_section \
          text_relocations static
SHMEM_PROGRAMS = $(addprefix $(BUILD)/tests/shmem/,cases old profiled plus gups bucket-sort exits exits-static \
                     streams stores hangs crowd then-mpi $(addprefix layout-,$(LAYOUTS)))
SHMEM_TEST_FLAGS = -Wall -Wextra $(SANITIZE_FLAGS)
SHMEM_TEST_NEEDS = $(WRAPPERS) $(BUILD)/lib/libbtlshmem.so $(wildcard shmem/include/*.h)
OSHCC = SHMEM_CC='$(CC)' $(BUILD)/bin/btl_oshcc $(SHMEM_TEST_FLAGS) $(CPPFLAGS)

$(SHMEM_CASES): $(BUILD)/obj/%.o: %.c | $(WRAPPERS)
	@mkdir -p $(@D)
	$(OSHCC) -std=c11 -D_GNU_SOURCE -MMD -MP -c $< -o $@

$(BUILD)/tests/shmem/cases: $(SHMEM_CASES) $(SHMEM_TEST_NEEDS)
	@mkdir -p $(@D)
	$(OSHCC) $(SHMEM_CASES) $(LDFLAGS) -o $@

$(BUILD)/tests/shmem/old: private SHMEM_TEST_FLAGS += -std=gnu99

pie_LAYOUT = -fpie -pie -Wl,-z,relro,-z,now
no_pie_LAYOUT = -fno-pie -no-pie
gold_LAYOUT = -fuse-ld=gold
lld_LAYOUT = -fuse-ld=lld
no_relro_LAYOUT = -Wl,-z,norelro
large_pages_LAYOUT = -Wl,-z,max-page-size=0x200000
medium_model_LAYOUT = -mcmodel=medium
large_model_LAYOUT = -mcmodel=large -fno-pie -no-pie
mixed_code_LAYOUT = -fuse-ld=gold -DMIXES_CODE
far_section_LAYOUT = -fno-pie -no-pie -Wl,--section-start=own_section=0x10000000
text_relocations_LAYOUT = -mcmodel=large -fno-pie -pie -Wl,-z,notext
static_LAYOUT = $(SHMEM_ARCHIVES)
SHMEM_ARCHIVES = $(BUILD)/lib/libbtlshmem.a $(STATIC) $(DEPENDENCY_LIBS) -Wl,--as-needed

# Flags with which the toolchain cannot build even an empty program leave an empty file, for which the test skips.
$(BUILD)/tests/shmem/layout-%: tests/shmem/programs/layout.c $(SHMEM_TEST_NEEDS) $(BUILD)/lib/libbtlshmem.a $(STATIC)
	@mkdir -p $(@D)
	if echo 'int main(void) { return 0; }' | $(CC) $(SANITIZE_FLAGS) -xc - -xnone $($*_LAYOUT) $(LDFLAGS) -o $@ 2>/dev/null && \
	    $@ 2>/dev/null; \
	then $(OSHCC) $< $($*_LAYOUT) $(LDFLAGS) -o $@; else : >$@; fi

$(BUILD)/tests/shmem/exits-static: tests/shmem/programs/exits.c $(SHMEM_TEST_NEEDS) $(BUILD)/lib/libbtlshmem.a $(STATIC)
	@mkdir -p $(@D)
	$(OSHCC) $< $(SHMEM_ARCHIVES) $(LDFLAGS) -o $@

$(BUILD)/tests/shmem/%: tests/shmem/programs/%.c $(SHMEM_TEST_NEEDS)
	@mkdir -p $(@D)
	$(OSHCC) $< $(LDFLAGS) -o $@

$(BUILD)/tests/shmem/%: examples/shmem/%.c $(SHMEM_TEST_NEEDS)
	@mkdir -p $(@D)
	$(OSHCC) -std=c11 -pedantic $< $(LDFLAGS) -o $@

$(BUILD)/tests/shmem/%: tests/shmem/programs/%.cpp $(SHMEM_TEST_NEEDS)
	@mkdir -p $(@D)
	SHMEM_CXX='$(CXX)' $(BUILD)/bin/btl_oshc++ -std=c++11 $(SHMEM_TEST_FLAGS) $(CPPFLAGS) $< $(LDFLAGS) -o $@

tests: $(SHMEM_PROGRAMS)
