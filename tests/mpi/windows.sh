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
