# The tests of the coll component, and their lists. tests/mpi/run reads this file.
# shellcheck shell=sh disable=SC2034,SC2154 # the variables are shared with tests/mpi/run

test_collectives() {
    launch "$cases" "$@"
}

# usage: test_uneven HOSTS CASE...   The library tells hosts apart by their namespaces of process ids. Only where no
# provider is named do the ranks of a host share memory.
test_uneven() {
    hosts=$1
    shift
    export HOSTS_HAVE_OWN_PIDS=yes
    unset FI_PROVIDER
    launch "$cases" coll_shared "$@" && counted messages_sent
}

# With one rank on each host, han declines every call.
test_coll_han() {
    launch --mca coll_han_priority 35 "$cases" coll_handed_down
}

# On one host our barriers take no messages, and Open MPI's take one for each rank.
test_coll_in_use() {
    launch "$build/bin/btl_mpi" --counters "$cases" coll_barriers && counted messages_sent &&
        { [ "$(total messages_sent)" -lt 200 ] || complain "the barriers were messages"; } &&
        launch --mca coll_btlofi_priority 0 "$build/bin/btl_mpi" --counters "$cases" coll_barriers &&
        { [ "$(total messages_sent)" -ge 400 ] || complain "priority 0 left the barriers with us"; }
}

# On a loaded machine each step of each life waits for a time slice.
test_coll_many_lives() {
    deadline=$((deadline * 10))
    launch "$cases" coll_lives coll_many_lives
}

# mpirun passes on the killed rank's status, which the deadline may give too.
test_coll_death() {
    ! attempt "$cases" coll_death || complain "the job succeeded" || return
    [ $(($(date +%s) - start)) -lt "$deadline" ] || complain "the job ran until the deadline" || return
    [ -d 'the last rank dies' ] || complain "the job ended too early" || return
    ! grep -q 'without the dead rank' "$log" || complain "a barrier ended without the dead rank"
}

try_short_collectives() {
    try btl_mpi local 2 coll_in_use
    try pml local 3 collectives coll_values coll_requests coll_absent coll_beside coll_threads
    try pml local 5 collectives coll_splits
    try pml local 2 collectives coll_shared coll_lives
    try pml local 3 coll_death
    try pml apart 5 uneven host1:3,host2:2 coll_splits coll_absent coll_beside coll_resets
}

try_all_collectives() {
    try btl_mpi local 2 coll_in_use
    try pml local 1 collectives coll_values
    for count in 2 3 4 5 6 7 8 9; do
        try pml local "$count" collectives coll_values coll_splits coll_requests coll_absent coll_beside
    done
    for each_link in local tcp; do
        try pml "$each_link" 3 collectives coll_threads coll_values coll_requests
        try pml "$each_link" 2 coll_many_lives
        try pml "$each_link" 3 coll_death
    done
    try pml apart 6 uneven host1:3,host2:1,host3:2 coll_values coll_splits coll_requests coll_absent coll_beside
    try pml apart 3 uneven host1:2,host2:1 coll_threads coll_resets
    try pml apart 3 coll_han
    try pml apart 3 collectives coll_values coll_requests coll_absent coll_resets
}
