# The tests on verbs, in an emulated machine with a software RDMA device (see scripts/soft-roce).
# make test-verbs         all but the slow suites, with libfabric's own cache off and on
# make test-verbs-short   the device, stale registrations, the cache, btl_check and killed peers, in one boot
# make test-verbs-mpi     MPI's one-sided calls, and their checker of atomicity and order
VERBS_PACKAGES = iproute2 ibverbs-providers
VERBS_SHORT = ^(verbs/|stale/|check/passes$$|rcache/notices_each_way|killed_on_another_host/before|clean_up/after_a_kill)

.PHONY: test-verbs test-verbs-short test-verbs-mpi verbs-ready

verbs-ready:
	@scripts/packages install $(BUILD_PACKAGES) $(TEST_PACKAGES) $(VERBS_PACKAGES)
	@$(MAKE) -s -j$$(nproc) tests

test-verbs: verbs-ready
	@SOFT_ROCE_SECONDS=7200 scripts/soft-roce tests/rcache/on-verbs $(BUILD) . off on

test-verbs-short: verbs-ready
	@SOFT_ROCE_SECONDS=550 scripts/soft-roce tests/rcache/on-verbs $(BUILD) '$(VERBS_SHORT)' off

test-verbs-mpi:
	@scripts/packages install $(BUILD_PACKAGES) $(MPI_TEST_PACKAGES) $(VERBS_PACKAGES)
	@$(MAKE) -s -j$$(nproc) all $(BUILD)/tests/mpi
	@SOFT_ROCE_SECONDS=1500 BTL_INTERFACE=rxe0 scripts/soft-roce tests/mpi/run --build $(BUILD) --links verbs --filter on_verbs
