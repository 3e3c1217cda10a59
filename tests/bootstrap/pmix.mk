# pmix.c stands between the library and these.
PMIX_WRAPPED = PMIx_Init PMIx_Get PMIx_Put PMIx_Commit PMIx_Fence_nb
$(BUILD)/tests/suite: private ALL_LDFLAGS += $(PMIX_WRAPPED:%=-Wl,--wrap=%)
$(BUILD)/obj/tests/bootstrap/pmix.o: $(BUILD)/pmix.$(PMIX)
