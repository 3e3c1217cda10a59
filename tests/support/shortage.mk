# shortage.c stands between the library and these.
WRAPPED = malloc calloc realloc reallocarray aligned_alloc strdup free pages_allocate pages_free
$(BUILD)/tests/suite: private ALL_LDFLAGS += $(WRAPPED:%=-Wl,--wrap=%)
