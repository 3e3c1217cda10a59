# make model    checks local.pml with spin, and then that it finds the fault when any one safeguard is taken out
MODEL_PACKAGES = spin

# A writer that laps its ring; one whose reader sleeps and stops polling it; and two that share a reader that sleeps.
MODEL_ring = -DWRITERS=1 -DPACKETS=4 -DLONGEST=2
MODEL_sleep = -DWRITERS=1 -DPACKETS=2 -DLONGEST=1 -DSLEEPS -DRETIRES
MODEL_pair = -DWRITERS=2 -DPACKETS=1 -DLONGEST=1 -DSLEEPS
MODEL_FAULTS = ring-NO_STAMP_RELEASE ring-NO_DECOY_CHECK sleep-NO_INJECT_FENCE sleep-NO_CALL_FENCE sleep-NO_ARM_FENCE \
    sleep-NO_RETIRE_FENCE pair-NO_RINGING_FIRST
MODEL_RUNS = $(addprefix model-,pair ring sleep $(MODEL_FAULTS))

.PHONY: model $(MODEL_RUNS)

model:
	@scripts/packages install gcc $(MODEL_PACKAGES)
	@$(MAKE) -s -j$$(nproc) $(MODEL_RUNS)

$(MODEL_RUNS): model-%:
	@CC='$(CC)' tests/model/check $(BUILD)/model/$* $(MODEL_$(firstword $(subst -, ,$*))) \
	    $(addprefix -D,$(word 2,$(subst -, ,$*)))
