# The tests of one-sided calls. tests/mpi/run reads this file.
# shellcheck shell=sh disable=SC2034,SC2154 # the variables are shared with tests/mpi/run

test_one_sided() {
    launch "$cases" "$@" && counted messages_sent puts gets
}

# On one host osc/rdma takes its locks in shared memory, and 5.0 may then need no atomic of ours.
test_atomic() {
    launch "$cases" "$@" && counted messages_sent && { [ "$link" != apart ] || counted atomics; }
}

# A rank that yields does so in MPI_Test, and is then never caught in the middle of an attach.
test_attach_race() {
    launch --mca mpi_yield_when_idle 0 "$cases" attach_race && counted messages_sent
}

# Open MPI may choose no other component, as test_osc_choice shows.
test_windows() {
    launch "$cases" "$@"
}

# Named, ours is the only one. Unnamed, it comes first: no other reports these errors.
test_osc_choice() {
    launch_in_vain --mca osc_btlofi_priority 0 "$cases" win_parts && says 'MPI_Win_create' &&
        unset OMPI_MCA_osc && launch "$cases" win_errors
}

# usage: test_packets CASE MOST   The case has 400 steps. MOST bounds the packets of both ranks, with those of setting up.
test_packets() {
    launch "$cases" "$1" && counted packets_sent &&
        { [ "$(total packets_sent)" -le "$2" ] || complain "$(total packets_sent) packets were sent"; }
}

# With its usual limits, the library alone may hold as much as a copy of the data.
test_bounded() {
    launch --mca btl_btlofi_operations 64 --mca btl_btlofi_credit_pool 0 "$cases" win_bounded
}

test_window_loss() {
    allow_deaths
    launch_in_vain "$cases" "win_loss_in_$1" && says 'btlofi: ' || return
    [ -d 'the last rank dies' ] || complain "the job ended too early" || return
    ! grep -q 'without the dead rank' "$log" || complain "a call succeeded without the dead rank"
}

# usage: test_strict PROFILE CASE...   The shim ends a process that breaks the rules of the profile's provider.
test_strict() {
    profile=$1
    shift
    unset FI_PROVIDER
    launch -x SHIM_PROFILE="$profile" -x LD_PRELOAD="$build/tests/shim.so" --mca btl_btlofi_verbose 10 "$cases" "$@" &&
        counted packets_sent && says "using provider $(echo "$profile" | sed "s,connected,verbs,; s,-direct,,")"
}

test_on_verbs() {
    launch --mca btl_btlofi_verbose 10 "$cases" "$@" && counted packets_sent && says 'using provider verbs'
}

# The ranks stripe over two wires, and the case cuts the one that the launcher does not use.
test_fail_over() {
    wrapper=$top/tests/mpi/two-hosts
    pretend_hosts
    export HOSTS_HAVE_SPARE_WIRE=yes HOSTS_HAVE_OWN_PIDS=yes OMPI_MCA_oob_tcp_if_include=wire PRTE_MCA_prte_if_include=wire
    export BTL_INTERFACE=spare,wire BTL_LOG_LEVEL=warn
    launch --host "192.0.2.1:1,192.0.2.2:$((ranks - 1))" --leave-session-attached "$cases" win_checker_cut "$@" &&
        says 'traffic to proc .* moves'
}

# usage: try_windows_at 'LINK RANKS [uneven]' CASE...
try_windows_at() {
    where=$1
    shift
    case $where in
    *uneven) try pml apart 5 uneven host1:3,host2:2 "$@" ;;
    *) try pml "${where% *}" "${where#* }" windows "$@" ;;
    esac
}

try_short_windows() {
    try pml local 3 windows win_parts win_shared win_hints win_flushes win_fences win_posts win_locks win_errors \
        win_ranges win_regions win_absent win_checker win_left
    try pml local 2 windows win_types win_layouts
    try pml apart 3 uneven host1:2,host2:1 win_parts win_posts win_locks win_fairness win_errors win_ranges win_regions \
        win_checker_resets
    try pml tcp 2 windows win_threads win_checker win_absent win_stopped
    [ -z "$openmpi5" ] || return 0
    try pml tcp 2 packets win_short_epochs 1100
    try pml tcp 2 window_loss wait
    try pml tcp 2 strict verbs win_checker win_flushes
}

try_all_windows() {
    try pml local 2 osc_choice
    for place in 'local 1' 'local 2' 'local 5' 'shm 2' 'tcp 1' 'tcp 3' 'apart 2' 'apart 4' 'apart 5 uneven'; do
        try_windows_at "$place" win_parts win_shared win_hints win_many win_left
        try_windows_at "$place" win_modes win_flushes win_fences win_posts
        try_windows_at "$place" win_types win_layouts win_long_arrays
        try_windows_at "$place" win_locks win_fairness
        try_windows_at "$place" win_errors win_ranges win_regions win_churn
        try_windows_at "$place" win_checker
        try_windows_at "$place" win_threads win_checker
    done
    for each_link in local tcp apart; do
        try pml "$each_link" 2 bounded
        try pml "$each_link" 2 windows win_absent win_stopped
        try pml "$each_link" 2 windows win_spawn
        for call in flush lock start wait; do
            try pml "$each_link" 3 window_loss "$call"
        done
    done
    try pml tcp 2 packets win_short_epochs 1100
    try pml tcp 2 packets win_local_flushes 400
    try pml apart 3 windows win_checker_resets
    try pml apart 3 uneven host1:2,host2:1 win_threads win_checker_resets
    try pml tcp 3 fail_over
    try pml tcp 2 fail_over win_threads
    for each_profile in verbs connected efa-direct cxi; do
        try pml tcp 3 strict "$each_profile" win_checker win_flushes win_posts win_locks win_ranges win_regions win_layouts
        try pml tcp 2 strict "$each_profile" win_threads win_checker
    done
    case $links in
    *verbs*)
        try pml verbs 3 on_verbs win_checker win_flushes win_posts win_locks win_ranges win_regions
        try pml verbs 2 on_verbs win_layouts
        try pml verbs 2 on_verbs win_threads win_checker
        ;;
    esac
}
