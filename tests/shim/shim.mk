# The shim is built without sanitizers, so that programs with and without them can inherit it.
# LeakSanitizer crashes on dynamic TLS in the tests that dlopen it.
SHIM = $(BUILD)/tests/shim.so

$(SHIM): $(wildcard tests/shim/*.[ch] tests/shim/connected/*.[ch]) | packages
	@mkdir -p $(@D)
	$(CC) $(PUBLIC_FLAGS) -Wall -Wextra -pthread -fPIC -fvisibility=hidden -ftls-model=initial-exec -shared $(CFLAGS) $(LDFLAGS) \
	    $(filter %.c,$^) -ldl -o $@

tests: $(SHIM)
