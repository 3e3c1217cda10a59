# The examples that the suite runs as programs.
TESTED_EXAMPLES = $(addprefix $(BUILD)/tests/,07-rpc-epoll 09-page-server)

$(TESTED_EXAMPLES): $(BUILD)/tests/%: examples/%.c $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(PUBLIC_FLAGS) $(ALL_CFLAGS) $(ALL_LDFLAGS) $< $(LINK_BTLOFI) -o $@

tests: $(TESTED_EXAMPLES)
