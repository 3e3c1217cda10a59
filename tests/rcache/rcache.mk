# A program of its own, because it replaces malloc.
$(BUILD)/tests/allocator: tests/rcache/programs/allocator.c $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(PUBLIC_FLAGS) -Wall -Wextra $(ALL_LDFLAGS) $< $(LINK_BTLOFI) -o $@

tests: $(BUILD)/tests/allocator
