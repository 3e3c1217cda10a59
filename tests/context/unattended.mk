$(BUILD)/tests/quitter: tests/context/programs/quitter.c $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(PUBLIC_FLAGS) $(filter-out -MMD -MP,$(ALL_CFLAGS)) $< $(ALL_LDFLAGS) $(LINK_BTLOFI) -o $@

tests: $(BUILD)/tests/quitter
