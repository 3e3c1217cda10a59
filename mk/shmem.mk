# libbtlshmem: OpenSHMEM on the public headers.
SHMEM_SONAME = libbtlshmem.so.1
SHMEM_SHARED = $(BUILD)/lib/libbtlshmem.so
SHMEM_STATIC = $(BUILD)/lib/libbtlshmem.a
SHMEM_OBJECTS = $(patsubst %.c,$(BUILD)/obj/%.o,$(sort $(wildcard shmem/*.c)))

all: $(SHMEM_SHARED) $(SHMEM_STATIC)

# Nearly all of the code is made by macros, and tracking its variables would take most of the compiler's time.
$(SHMEM_OBJECTS): $(BUILD)/obj/%.o: %.c | packages
	@mkdir -p $(@D)
	$(CC) $(PUBLIC_FLAGS) -Ishmem/include -fPIC -fvisibility=hidden -fno-semantic-interposition \
	    -ftls-model=initial-exec $(patsubst -g,-g1,$(ALL_CFLAGS)) -c $< -o $@

# nodelete: the exit and fork handlers must outlive a dlclose.
$(SHMEM_SHARED): $(SHMEM_OBJECTS) shmem/btlshmem.map $(SHARED)
	$(CC) -shared -Wl,-soname,$(SHMEM_SONAME),--version-script=shmem/btlshmem.map,-z,nodelete $(ALL_LDFLAGS) \
	    $(SHMEM_OBJECTS) -L$(BUILD)/lib -lbtlofi -Wl,-rpath,'$$ORIGIN' -o $@.$(VERSION)
	ln -sf $(@F).$(VERSION) $(@D)/$(SHMEM_SONAME)
	ln -sf $(SHMEM_SONAME) $@

$(SHMEM_STATIC): $(SHMEM_OBJECTS)
	$(archive)
