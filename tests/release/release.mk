# make test-release   checks that programs and command lines made for each release work with this tree's build
.PHONY: test-release

test-release:
	@scripts/packages install $(BUILD_PACKAGES) git python3 iproute2 libopenmpi-dev openmpi-bin
	@$(MAKE) -s all
	@CC='$(CC)' MPICC='$(MPICC)' scripts/loopback-only tests/release/run $(BUILD)
