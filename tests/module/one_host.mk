$(BUILD)/tests/homebody: tests/module/programs/homebody.c $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(PUBLIC_FLAGS) $(filter-out -MMD -MP,$(ALL_CFLAGS)) $< $(ALL_LDFLAGS) $(LINK_BTLOFI) -o $@

tests: $(BUILD)/tests/homebody
