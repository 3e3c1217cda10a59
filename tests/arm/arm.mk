# make test-arm         cross-builds for aarch64, and runs tests/run under QEMU on ARM_LINKS with TEST_ARGS
# make test-arm-short   builds only a few files of the suite, and runs a sample of their tests
ARM_PACKAGES = pkg-config gcc-aarch64-linux-gnu libc6-dev-arm64-cross iproute2
ARM_LINKS = unit local tcp
ARM_ROOT = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/btlofi-arm64
ARM_MADVISE = $(BUILD)/obj/tests/arm/madvise.o
ARM_SETTINGS = MPICC=false SLOW_STARTS= CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++ \
    AR=aarch64-linux-gnu-ar OBJCOPY=aarch64-linux-gnu-objcopy \
    CPPFLAGS='-isystem $(ARM_ROOT)/usr/include -isystem $(ARM_ROOT)/usr/include/aarch64-linux-gnu' \
    LDFLAGS='$(ARM_MADVISE) -Wl,-rpath-link,$(ARM_ROOT)/usr/lib/aarch64-linux-gnu:$(ARM_ROOT)/lib/aarch64-linux-gnu'
ARM_SEARCH = PKG_CONFIG_SYSROOT_DIR=$(ARM_ROOT) PKG_CONFIG_LIBDIR=$(ARM_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig
ARM_RUN = TEST_SLOWNESS=$${TEST_SLOWNESS:-3} tests/arm/emulate $(ARM_ROOT) tests/run --links '$(ARM_LINKS)'

# Each test costs QEMU over a second. These reach the code that differs on Arm: fences, atomics and the calc kernels.
ARM_SHORT_SOURCES = $(wildcard tests/support/*.c) tests/atomics/atomics.c tests/base/calc.c tests/rdma/rdma.c \
    tests/message/send.c tests/module/early_sends.c tests/window/fixture.c tests/window/sync.c
ARM_SHORT = ^unit_calc/baseline|^atomics/every|^rdma/(any_size_and|a_fence)|^send/every_way|^window_sync/(a_fence|wakes|compares)

.PHONY: test-arm test-arm-short arm-ready

arm-ready:
	@scripts/packages install $(ARM_PACKAGES)
	@tests/arm/get-root $(ARM_ROOT)
	@mkdir -p $(dir $(ARM_MADVISE))
	@aarch64-linux-gnu-gcc -Wall -Wextra -fPIC -c tests/arm/madvise.c -o $(ARM_MADVISE)

test-arm: arm-ready
	@scripts/packages install g++-aarch64-linux-gnu
	@$(ARM_SEARCH) $(MAKE) -s -j$$(nproc) $(ARM_SETTINGS) BUILD=$(BUILD)/arm tests
	@$(ARM_RUN) --build $(BUILD)/arm $(TEST_ARGS)

test-arm-short: arm-ready
	@$(ARM_SEARCH) $(MAKE) -s -j$$(nproc) $(ARM_SETTINGS) BUILD=$(BUILD)/arm-short CFLAGS=-O1 \
	    TEST_SOURCES='$(ARM_SHORT_SOURCES)' $(BUILD)/arm-short/tests/suite
	@$(ARM_RUN) --build $(BUILD)/arm-short --jobs 2 --filter '$(ARM_SHORT)' $(TEST_ARGS)
