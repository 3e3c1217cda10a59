# make model    checks each model with spin, and then that it finds the fault when any one safeguard is taken out
MODEL_PACKAGES = spin

# A writer that laps its ring; one whose reader sleeps and stops polling it; and two that share a reader that sleeps.
MODEL_ring = local -DWRITERS=1 -DPACKETS=4 -DLONGEST=2
MODEL_sleep = local -DWRITERS=1 -DPACKETS=2 -DLONGEST=1 -DSLEEPS -DRETIRES
MODEL_pair = local -DWRITERS=2 -DPACKETS=1 -DLONGEST=1 -DSLEEPS
# Two sides that both send; two resets; a side that is slow to read and to notice; and duplicates beside an early probe.
MODEL_both = resend -DFORTH=1 -DBACK=1 -DWINDOW=1 -DROOM=2 -DRESETS=1 -DDUPLICATES=0 -DPROBES=0 -DPROMPT
MODEL_twice = resend -DFORTH=2 -DBACK=0 -DWINDOW=2 -DROOM=2 -DRESETS=2 -DDUPLICATES=0 -DPROBES=0 -DPROMPT
MODEL_slow = resend -DFORTH=2 -DBACK=0 -DWINDOW=2 -DROOM=3 -DRESETS=1 -DDUPLICATES=0 -DPROBES=0
MODEL_copies = resend -DFORTH=3 -DBACK=0 -DWINDOW=2 -DROOM=3 -DRESETS=0 -DDUPLICATES=1 -DPROBES=1
# Two sides that connect at once, and a connection that then sticks.
MODEL_replace = replace -DFAULTS=1
# A path falls silent under packets, and under a write; and then two silences in a row come under a write.
MODEL_move = failover -DPACKETS=2 -DWRITES=0 -DSILENCES=1 -DPROBES=0 -DRETRIES=1 -DIDLE=1 -DOVERTAKES=1 -DRESETS=0
MODEL_redo = failover -DPACKETS=0 -DWRITES=1 -DSILENCES=1 -DPROBES=2 -DRETRIES=0 -DIDLE=0 -DOVERTAKES=1 -DRESETS=0
MODEL_flap = failover -DPACKETS=0 -DWRITES=1 -DSILENCES=2 -DPROBES=0 -DRETRIES=0 -DIDLE=0 -DOVERTAKES=0 -DRESETS=0
# These two put the write on a path that has come back: beside a reset that one side sees, and a second silence.
MODEL_rejoin = failover -DPACKETS=0 -DWRITES=1 -DSILENCES=1 -DPROBES=0 -DRETRIES=1 -DIDLE=1 -DOVERTAKES=0 -DRESETS=1
MODEL_relapse = failover -DPACKETS=0 -DWRITES=1 -DSILENCES=2 -DPROBES=0 -DRETRIES=1 -DIDLE=1 -DOVERTAKES=0 -DRESETS=0
# Deaths that all can see; and, each beside a death, ranks that give up living ones, and every split of four in two.
MODEL_shrink = shrink -DRANKS=4 -DCRASHES=2 -DMISTAKES=0 -DSPLITS=0
MODEL_cut = shrink -DRANKS=3 -DCRASHES=1 -DMISTAKES=3 -DSPLITS=0
MODEL_split = shrink -DRANKS=4 -DCRASHES=1 -DMISTAKES=0 -DSPLITS=1
MODEL_FAULTS = ring-NO_STAMP_RELEASE ring-NO_DECOY_CHECK sleep-NO_INJECT_FENCE sleep-NO_CALL_FENCE sleep-NO_ARM_FENCE \
    sleep-NO_RETIRE_FENCE pair-NO_RINGING_FIRST \
    both-NO_HELLO_AGAIN twice-NO_OVERDUE_PROBE twice-NO_STALE_CHECK copies-NO_DUPLICATE_CHECK copies-NO_ARRIVED_COUNT \
    copies-NO_SENT_COUNT copies-NO_CREDIT_CHECK shrink-NO_ASKING_AROUND shrink-NO_ADOPTION shrink-NO_REPEAT \
    split-NO_MAJORITY split-NO_TIE_BREAK cut-NO_ACCEPTANCE cut-NO_LEDGER split-NO_NEW_ROUND \
    replace-NO_SIFTING replace-NO_TIE_BREAK \
    move-NO_NEW_HELLO move-NO_DUPLICATE_CHECK redo-NO_FENCE redo-NO_PEER_CUT redo-NO_STALE_CHECK \
    rejoin-NO_POSTED_FENCE rejoin-NO_BROKEN_FENCE rejoin-NO_RETRY_CUT relapse-NO_ABANDONED_FENCE \
    relapse-NO_ACTIVE_CHECK flap-NO_BARE_CUT
MODEL_RUNS = $(addprefix model-,pair ring sleep both twice slow copies replace move redo flap rejoin relapse \
    shrink cut split $(MODEL_FAULTS))

.PHONY: model $(MODEL_RUNS)

model:
	@scripts/packages install gcc $(MODEL_PACKAGES)
	@$(MAKE) -s -j$$(nproc) $(MODEL_RUNS)

$(MODEL_RUNS): model-%:
	@CC='$(CC)' tests/model/check $(BUILD)/model/$* $(MODEL_$(firstword $(subst -, ,$*))) \
	    $(addprefix -D,$(word 2,$(subst -, ,$*)))
