/* Declarations that the cases of the MPI test program share. The cases call only MPI, so they run on any PML
 * and BTL. */
#ifndef TESTS_MPI_CASES_H
#define TESTS_MPI_CASES_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

/* Ends the job with a message, given as for printf, unless `condition` holds. */
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail(__FILE__, __LINE__, __VA_ARGS__))

_Noreturn void fail(const char *file, int line, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* What a failure says before its message. */
extern char setting[128];

/* The ranks of a communicator, as a ring. */
struct ring {
    MPI_Comm comm;
    int rank, ranks, left, right;
};

extern struct ring world, self;

struct ring ring_of(MPI_Comm comm);

/* Returns zeroed memory, or ends the job. */
void *allocate(size_t size);

/* fill writes bytes that depend on `seed` and on their offset. is_filled checks for those bytes, and filled
 * allocates them. */
void fill(void *buffer, size_t size, int seed);
bool is_filled(const void *buffer, size_t size, int seed);
char *filled(size_t size, int seed);

/* One size for each way in which a message may travel. */
enum { SIZES = 6, LARGE = 300000 };
extern const int protocol_sizes[SIZES];

typedef int (*request_send)(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

/* Returns a duplicate on which calls return their errors. */
MPI_Comm forgiving_copy(MPI_Comm comm);
int class_of(int error);

/* Ends the job unless the status is that of a message of `size` bytes, which was not cancelled. */
#define require_status(status, source, tag, size) check_status(__FILE__, __LINE__, status, source, tag, size)
void check_status(const char *file, int line, const MPI_Status *status, int source, int tag, int size);

void require_no_message(MPI_Comm comm);

/* Receives a message, and ends the job unless it holds what `fill` writes. */
void receive_filled(int size, int seed, int source, int tag, MPI_Comm comm);

/* Every rank of an intercommunicator exchanges messages of each size with every rank of the other group. */
void talk_across(MPI_Comm inter);

/* What a rank does while it stays out of MPI. */
enum pastime { SLEEPING, COMPUTING };

/* stay_away_until makes no MPI call until another rank has made the marker, and ends the job if that takes too long. */
void mark(const char *marker);
void stay_away_until(const char *marker, enum pastime pastime);
/* An even rank and the next both call it. The one with `stays_away` does so until the other has got here too. */
void end_scene(const char *name, enum pastime pastime, bool stays_away);

/* Resets this process's TCP connections to other ranks, and returns how many there were. */
int reset_connections(void);

/* Call it before MPI_Init, for the case `signals`. */
void note_signal_handlers(void);

/* The case NAME is the function test_NAME. One with "threads" in its name gets MPI_THREAD_MULTIPLE. */
// clang-format off
#define CASES(X) \
    X(absent_rank) X(accumulate) X(atomics) X(attach_race) X(backlog) X(blocking_runs) X(cancelled_sends) \
    X(coll_absent) X(coll_barriers) X(coll_beside) X(coll_death) X(coll_handed_down) X(coll_lives) \
    X(coll_many_lives) X(coll_requests) X(coll_resets) X(coll_shared) X(coll_splits) X(coll_threads) X(coll_values) \
    X(communicators) X(datatypes) X(death_after_disconnect) X(death_under_sends) X(death_while_connected) \
    X(derived_accumulate) X(devices) X(dynamic) X(exchanges) X(exit_after_disconnect) X(first_isend) X(floods) \
    X(gaps) X(hidden_failure) X(leaving) X(leftovers) X(matching) X(modes) X(no_libfabric) X(no_port) X(overlap) \
    X(own_messages) X(packing) X(progress) X(reductions) X(requests) X(send_first) X(signals) X(spawn) X(threads) \
    X(threads_blocked) X(threads_crossing) X(threads_hidden_failure) X(threads_leftovers) X(threads_matching) \
    X(hangs) X(threads_hangs) X(truncation) X(turkish) X(typed_messages) X(unmapping) X(waits) X(windows) \
    X(win_absent) X(win_bounded) X(win_checker) X(win_checker_cut) X(win_checker_resets) \
    X(win_churn) X(win_devices) X(win_errors) X(win_fairness) X(win_fences) X(win_flushes) X(win_hints) X(win_layouts) \
    X(win_left) X(win_local_flushes) X(win_locks) X(win_long_arrays) \
    X(win_loss_in_flush) X(win_loss_in_lock) X(win_loss_in_start) \
    X(win_loss_in_wait) X(win_many) X(win_modes) X(win_parts) X(win_posts) X(win_ranges) X(win_regions) X(win_shared) \
    X(win_short_epochs) X(win_spawn) X(win_stopped) X(win_threads) X(win_types)
// clang-format on

#define DECLARE(name) void test_##name(void);
CASES(DECLARE)

#endif
