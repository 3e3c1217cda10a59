# The tests of messages, and of starting and ending. tests/mpi/run reads this file, and runs each in an empty directory.
# shellcheck shell=sh disable=SC2034,SC2154 # the variables are shared with tests/mpi/run

test_messages() {
    launch "$cases" "$@" && counted messages_sent messages_received
}

# On the local link, ob1's sends pack only when the credits have run out, so there the test allows one credit.
test_packing() {
    [ "$component/$link" != btl/local ] || set -- --mca btl_btlofi_credits 1
    launch "$@" "$cases" packing && counted messages_sent messages_received && packed
}

# The delay is long so that a loaded machine packs too. The progress case shows that the last packet still leaves.
test_blocking_runs() {
    export OMPI_MCA_pml_btlofi_pack_delay=20ms
    launch "$cases" blocking_runs && counted messages_sent && packed && launch "$cases" progress
}

# An exchange has four sends. If its first left alone, a packet would have two.
test_exchanges() {
    launch "$cases" exchanges && counted messages_sent && packed 3
}

test_leaving() {
    launch --mca pml_btlofi_pack_delay 1min --mca pml_btlofi_progress_tick 1min "$cases" leaving && counted messages_sent
}

# Without the background thread a send may end only when it has left.
test_no_thread() {
    launch --mca btl_btlofi_progress_thread off "$cases" progress && counted messages_sent
}

# Each rank and its background thread are bound to one core.
test_overlap() {
    # shellcheck disable=SC2016 # the rank's shell expands it
    launch sh -c 'exec taskset -c "$(sed -n "s/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p" /proc/self/status)" "$@"' sh \
        "$cases" overlap && counted messages_sent
}

# Open MPI sets handlers of its own unless opal_signal is empty.
test_signals() {
    launch -x OMPI_MCA_opal_signal= "$cases" packing signals && counted messages_sent
}

# A provider that is named is used, but on loopback.
test_one_host() {
    unset BTL_INTERFACE
    wrapper=$top/tests/mpi/two-nics
    launch --mca btl_btlofi_verbose 10 "$cases" windows spawn no_port "$@" && counted messages_sent && {
        ! grep -q 'the fabric is open' "$log" || complain "the fabric was opened"
    }
}

# The parents fill the first host, and the children start on the second. Each job begins without a port on the NIC.
test_far_spawn() {
    unset BTL_INTERFACE
    wrapper=$top/tests/mpi/two-hosts
    pretend_hosts
    export OMPI_MCA_oob_tcp_if_include=wire CHILDREN_HOST=192.0.2.2:2
    launch --host "192.0.2.1:$ranks,192.0.2.2:2" --leave-session-attached --mca btl_btlofi_verbose 10 "$cases" no_port \
        spawn "$@" && counted messages_sent messages_received && says 'the fabric is open now'
}

# The launcher sees one host, but each rank is in a user namespace of its own, as in some containers. The
# children share the launcher's.
test_namespaces() {
    unset BTL_INTERFACE
    wrapper=$top/tests/mpi/two-nics
    launch --mca btl_btlofi_verbose 10 unshare --map-current-user "$cases" modes packing spawn &&
        counted messages_sent && says 'the fabric is open now'
}

# The arguments are cases, the last of which is leftovers or threads_leftovers.
test_ids() {
    launch "$cases" "$@" && counted messages_sent && {
        { [ "$(counter ids_held | wc -l)" -ge "$ranks" ] && [ "$(total ids_held)" = 0 ]; } ||
            complain "the ids of freed communicators were not released"
    }
}

# Sums must be right with nothing set, and also when the user asks for the component that gets them wrong.
test_sums() {
    launch "$build/bin/btl_mpi" "$cases" reductions && launch --mca op avx "$build/bin/btl_mpi" "$cases" reductions
}

# conda-forge builds both versions with CUDA, and turns it off in their configuration. The arguments are further cases.
test_devices() {
    if [ -z "$openmpi5" ]; then
        mpirun=$cuda/bin/mpirun libraries=$cuda/lib component_path=$build/tests/cuda/openmpi:SYSTEM_DEFAULT
    fi
    launch -x LD_LIBRARY_PATH="$build/tests/cuda:$libraries" --mca opal_cuda_support 1 "$cases" devices "$@" &&
        counted messages_sent puts gets
}

# Turkish has a decimal comma, and its small I has no dot.
test_locale() {
    localedef -i tr_TR -f ISO-8859-9 "$PWD/tr_TR" >"$log" 2>&1 || return
    set -- env LOCPATH="$PWD" LC_ALL=tr_TR
    launch --mca pml_btlofi_pack_delay 20.5ms --mca pml_btlofi_memory_watch MONITOR "$@" "$cases" turkish \
        blocking_runs && packed && { ! grep -qi 'invalid value' "$log" || complain "Open MPI refused a value"; } &&
        "$@" "$build/bin/btl_pingpong" --size 1KIB --memory WINDOW --op put --iterations 5 --json >"$log" 2>&1 &&
        says '"size":1024,.*"latency_us":[0-9.e+-]*,"p99_us":[0-9.e+-]*,"million' &&
        "$@" "$build/bin/btl_check" --seconds 0.1 >"$log" 2>&1 &&
        "$@" BTL_PROVIDER=shm "$build/bin/btl_info" --params >"$log" 2>&1 && says '^provider = shm' && {
        ! grep -q 'matches no parameter' "$log" || complain "btl_info did not know a variable"
    }
}

# Without these mpirun itself would end the job when a process dies.
allow_deaths() {
    export OMPI_MCA_orte_allowed_exit_without_sync=1 PRTE_MCA_prte_allowed_exit_without_sync=1
}

# Each case has a job of its own, since both series' launchers can hang a job that spawns twice, on any BTL.
test_partings() {
    allow_deaths
    for parting in spawn exit_after_disconnect death_after_disconnect; do
        launch "$cases" $parting && counted messages_sent messages_received || return
    done
}

test_fatal_loss() {
    allow_deaths
    launch_in_vain "$cases" "$1" && says 'btlofi: ' && {
        ! grep -q 'a dead child received' "$log" || complain "a send to the dead child succeeded"
    }
}

# A busy host makes the round trip long. With leased credits the messages would then go unasked, and register nothing.
test_memory_watch() {
    launch --mca btl_btlofi_cache on --mca btl_btlofi_memory_watch "$1" --mca btl_btlofi_verbose 10 \
        --mca btl_btlofi_credit_pool 0 "$cases" unmapping && counted cache_hits cache_invalidations && {
        ! grep -q 'no memory hooks' "$log" || complain "the monitor stood in for the hooks"
    }
}

test_stall_report() {
    launch "$build/bin/btl_mpi" --stall-report 100ms "$cases" "$@"
}

# NetPIPE exits with 0 even when its integrity check fails, so the test reads its output.
test_netpipe() {
    launch -x LD_LIBRARY_PATH="$libraries" NPopenmpi -i -n 5 -u "$1" && counted messages_sent && says 'Integrity check passed' && {
        ! grep -qi 'check failed' "$log" || complain "NetPIPE's check failed"
    }
}

# The argument is the order of HPL's matrix, from which HPCC sizes its other tests.
test_hpcc() {
    sed "s/^1000\( *Ns\)/$1\1/; s/^2\( *Qs\)/$((ranks / 2))\1/" /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt &&
        launch -x LD_LIBRARY_PATH="$libraries" hpcc && counted messages_sent && {
        { ! grep FAILED hpccoutf.txt >>"$log" && grep -q '^Success=1' hpccoutf.txt; } || complain "HPCC did not succeed"
    }
}

# usage: try_everything COMPONENT LINK RANKS
try_everything() {
    for name in progress modes requests waits matching truncation typed_messages communicators floods threads_matching \
        threads_crossing reductions; do
        try "$@" messages "$name"
    done
    [ "$2" != local ] || try "$@" messages first_isend
    [ "$3" = 2 ] || try "$@" messages absent_rank
    for name in windows dynamic accumulate threads; do
        try "$@" one_sided "$name"
    done
    try "$@" one_sided datatypes derived_accumulate
    try "$@" atomic atomics
    try "$@" packing
    [ "$2" = apart ] || try "$@" devices
    [ "$1" != pml ] || [ "$2" = apart ] || try "$@" devices win_devices
    [ "$1" != pml ] || try "$@" ids truncation matching requests communicators leftovers
    [ "$1" != pml ] || try "$@" ids send_first gaps cancelled_sends hidden_failure own_messages leftovers
    [ "$1" != pml ] || try "$@" ids threads_hidden_failure send_first cancelled_sends threads_leftovers
    [ "$1" != pml ] || try "$@" messages threads_blocked
    try "$@" no_thread
    try "$@" signals
    [ "$2" != local ] || try "$@" one_host no_libfabric
    case $2 in local | tcp)
        try "$@" one_host
        try "$@" far_spawn
        try "$@" far_spawn threads
        try "$@" namespaces
        ;;
    esac
    try "$@" partings
    try "$@" fatal_loss death_while_connected
    try "$@" fatal_loss death_under_sends
    # A job on the local link opens no fabric, so it has no registration to keep.
    [ "$2" = local ] || try "$@" memory_watch monitor
    [ "$2" = local ] || try "$@" memory_watch hooks
    try "$@" hpcc 500
    [ "$3" = 2 ] || return 0
    try "$@" attach_race
    try "$@" netpipe 8388608
    [ "$1" = pml ] || return 0
    try "$@" messages backlog
    try "$@" overlap
    try "$@" leaving
    [ "$2" = local ] || try "$@" exchanges
    [ "$2" = local ] || try "$@" blocking_runs
}

try_short_form() {
    try pml local 2 messages progress modes requests waits matching truncation typed_messages floods backlog
    try pml local 2 one_sided datatypes derived_accumulate windows dynamic accumulate
    try pml local 2 attach_race
    try pml local 4 atomic first_isend absent_rank communicators atomics threads threads_matching
    try pml apart 2 atomic progress modes requests waits matching truncation windows atomics threads threads_matching
    try pml local 2 partings
    try pml local 2 netpipe 1048576
    try pml local 4 ids truncation matching communicators leftovers
    try pml local 2 ids send_first gaps cancelled_sends hidden_failure own_messages leftovers
    try pml tcp 2 ids send_first gaps cancelled_sends threads_hidden_failure threads_leftovers
    try pml local 2 devices win_devices
    try btl local 2 devices
    try btl local 2 atomic progress modes floods windows atomics threads threads_crossing reductions
    try pml local 2 misnamed_build
    try pml local 2 one_host no_libfabric
    try pml tcp 2 one_host
    try pml local 2 far_spawn
    try btl tcp 2 far_spawn
    try pml local 4 namespaces
    try pml local 2 messages threads_blocked
    try pml tcp 2 overlap
    try pml tcp 2 leaving
    try pml tcp 2 signals
    [ -z "$openmpi5" ] || return 0
    try pml shm 2 atomic progress modes windows atomics threads
    try pml local 2 overlap
    try pml tcp 2 exchanges
    try pml tcp 2 no_thread
    try pml tcp 2 blocking_runs
    try pml tcp 2 fatal_loss death_while_connected
    try btl tcp 2 fatal_loss death_under_sends
    try pml tcp 2 memory_watch monitor
    try btl tcp 2 memory_watch hooks
    try btl tcp 4 packing
    try btl tcp 2 interfaces
    try btl local 2 stepping_aside
    try pml local 2 missing_build
}
