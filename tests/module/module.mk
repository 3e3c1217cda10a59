MODULE_PROGRAMS = $(BUILD)/tests/lister $(BUILD)/tests/tracer

$(MODULE_PROGRAMS): $(BUILD)/tests/%: tests/module/programs/%.c $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(PUBLIC_FLAGS) $(filter-out -MMD -MP,$(ALL_CFLAGS)) $< $(ALL_LDFLAGS) -rdynamic $(LINK_BTLOFI) -o $@

tests: $(MODULE_PROGRAMS)

# early_sends.c has a resolver that is slow.
$(BUILD)/tests/suite: private ALL_LDFLAGS += -Wl,--wrap=getaddrinfo
