/* Runs the body of a test in several processes, the ranks, on the link under test.
 *
 *     RANKS_TEST(suite, name, .ranks = 3, .params = "credits=1 backlog=1")
 *     {
 *         RETRY(btl_send(me.context, me.next, 1, "hello", 5, 0));
 *         ...
 *     }
 *
 * Ranks are forks of the test's process. They use CHECK and its kin, from any thread, and never Criterion's cr_*. */
#pragma once
#include "check.h"
#include "fixtures.h"
#include "link.h"
#include <btl/btl.h>
#include <criterion/criterion.h>
#include <stdbool.h>
#include <sys/types.h>

enum { MAX_RANKS = 64, MAX_SHARE = 1024, SCRATCH_SIZE = 1 << 20 };

#define RANK_BIT(rank) (UINT64_C(1) << (rank))

/** The parameter under which a rank does nothing between its calls: it sends, reads and acknowledges nothing. It is
 * for a peer that must not answer, and for a rank that must be shown to need no help from its background thread. */
#define SILENT "progress_thread=off"

/** The parameter under which the background thread exists, but does not step in before a test's deadline. */
#define LONG_TICK "progress_tick=600s"

/** What each rank has done before the body runs. */
enum start {
    START_ADDED, /* opened a module and added all ranks */
    START_OPEN,  /* opened a module and published its address */
    START_BARE,  /* nothing */
};

/** How to run a body. Zero means default. */
struct plan {
    int ranks;                          /* default 2 */
    const char *params;                 /* "name=value name=value", for every rank */
    const char *rank_params[MAX_RANKS]; /* further parameters, for one rank */
    uint64_t flags;                     /* of btl_options; a rank's proc is always its number */
    enum start start;
    uint64_t victims; /* bit r: rank r may be killed or stopped, and is killed when the others have ended */
    uint64_t silent;  /* bit r: rank r has the parameter SILENT */
    int seconds;      /* the deadline, default 30; TEST_SLOWNESS multiplies it */
    bool with_fabric; /* on the local link the fabric is open too, though no peer needs it */
    bool calm;        /* the shim refuses no send, for a test of what leaves with no further call */
    const void *data; /* for the body, as me.plan->data */
};

/** This process, inside a body. */
struct rank {
    int rank, ranks;
    const struct plan *plan;
    btl_module *module;
    btl_context *context; /* the main thread's */
    struct btl_attributes attributes;
    btl_endpoint *peers[MAX_RANKS]; /* by rank, oneself included */
    btl_endpoint *next;             /* peers[(rank + 1) % ranks] */
    void *scratch;                  /* SCRATCH_SIZE zeroed bytes that all ranks share */
};

extern struct rank me;

/** Runs `body` in each rank, and fails or skips the calling test if a rank does. A test may call it several times.
 *
 * After the body a rank makes progress until all but the victims have finished, and then closes me.module, if any.
 * That must succeed unless the plan has victims. */
void run_ranks(void (*body)(void), const struct plan *plan);

#define RUN_RANKS(body, ...) run_ranks(body, &(const struct plan){__VA_ARGS__})

/** The plan of a test that needs only a process of its own and a deadline. */
#define BARE_PROCESS .ranks = 1, .start = START_BARE

/** A busy host makes the round trip long, and leased credits would then lift the bounds that a test counts on. */
#define NO_LEASES "credits=16 credit_pool=0"

/** Parameters under which every pool is as small as it can be. */
#define SMALLEST_POOLS "credits=1 backlog=1 fragments=2 operations=1 posted_receives=2"

/** Defines a test whose block is the body. The arguments after the name are fields of the plan, at least one. */
#define RANKS_TEST(suite, name, ...)                   \
    static void suite##_##name##_body(void);           \
    Test(suite, name)                                  \
    {                                                  \
        RUN_RANKS(suite##_##name##_body, __VA_ARGS__); \
    }                                                  \
    static void suite##_##name##_body(void)

/** Calls btl_open with "name=value name=value" or NULL. The link under test comes from the environment. */
int open_with(const char *params, uint64_t flags, uint64_t proc, btl_module **module);

/** The parameters that the plan gives this rank. */
const char *planned_params(void);

/** The plan's flags, and BTL_OPEN_ONE_HOST where the ranks can do without the fabric. */
uint64_t planned_flags(void);

/** Opens me.module as the plan says, with `params` or NULL on top, and publishes its address. After
 * START_BARE the module has the fabric on every link. */
void open_module(const char *params);

/** Closes me.module, and returns the result of btl_close. */
int close_module(void);

/** Returns the address that a rank published last, and waits if it has published none yet. */
struct btl_address address_of(int rank);

/** Adds a rank by that address, and fills in me.peers and me.next. */
btl_endpoint *add_rank(int rank);

/** Waits, making progress on me.context if there is one, until each rank has come as far, finished or died. */
void barrier(void);

/** As barrier, with no call of the library. */
void quiet_barrier(void);

/** Gathers up to MAX_SHARE bytes from each rank into `all`, by rank and out of band. It includes barriers. */
void allgather(const void *mine, void *all, size_t size);

/** Copies up to MAX_SHARE bytes from rank `root` to the others in the same way. */
void broadcast(int root, void *data, size_t size);

pid_t pid_of(int rank);

/** True once a rank's process has ended. */
bool rank_ended(int rank);

/** Send SIGKILL (to a victim), SIGSTOP or SIGCONT, and return when it has taken effect. They make no progress. */
void kill_rank(int rank);
void stop_rank(int rank);
void resume_rank(int rank);
