/* The parts of the osc component, which carries MPI's one-sided calls. A file uses only the rows below its own:
 *     component.c
 *     window.c  shared.c               making and freeing windows
 *     access.c                         put, get and the accumulates
 *     walk.c                           datatypes, cut into contiguous pieces
 *     strides.c                        datatypes of many small blocks
 *     active.c  requests.c             active epochs, and whether a target may be accessed; requests
 *     locks.c                          passive epochs
 *     pieces.h  steps.c                the ways in which one piece is carried out
 *     dynamic.c                        attached regions
 *     actions.c  tickets.c             operations on elements; the lock itself
 *     targets.c  outlets.c               reaching a rank; contexts and flushes
 *
 * A target's program never has to take part. What the library's puts, gets and accumulates cannot do is a routine that
 * the library runs there, in the background if need be, under the lock that covers all accumulates on that process. */
#pragma once
#include "../pml/parts.h"
#include "../stalls.h"

#include <ompi/datatype/ompi_datatype_internal.h>
#include <ompi/mca/osc/osc.h>
#include <ompi/op/op.h>
#include <ompi/win/win.h>
#include <opal/mca/shmem/shmem_types.h>
#include <pthread.h>

enum routine { ROUTINE_STEPS, ROUTINE_EPOCH, ROUTINE_FIND };

enum lock_mode { MODE_SHARED, MODE_EXCLUSIVE, MODES };

/* A fair lock for readers and writers. Each count is by mode. A ticket is a copy of `asked`. */
struct lock {
    uint32_t asked[MODES], entered[MODES], inside[MODES];
};

/* The part of a window that peers synchronise on. Those on its host map it. */
struct control {
    struct lock lock;
    struct window *window;      /* only its owner may follow this */
    _Atomic uint32_t completes; /* how many times origins have called MPI_Win_complete */
    _Atomic uint32_t posts[];   /* by rank: how many times that has named us in MPI_Win_post */
};

/* What each rank tells the others of its part of a window. Two keys follow: the data's and the control's. */
struct card {
    uint64_t base, size, control;
    int32_t unit, code;
    uint64_t is_spread; /* it has asked for alloc_shared_noncontig */
    char keys[];
};

struct target {
    _Atomic uint64_t epoch; /* equals the window's once it has been reached, admitted and locked */
    char *pointer;          /* to its memory, if we can load and store there */
    uint64_t base, size, unit;
    btl_endpoint *_Atomic endpoint; /* NULL until first needed, and so are the fields down to `is_local` */
    const void *key;
    btl_latch *latch;        /* NULL unless its control is mapped here */
    struct control *control; /* likewise */
    enum {
        PATH_LIBRARY, /* accumulates are the library's where it has them, and otherwise steps */
        PATH_HERE,    /* we apply them through `pointer`, under `latch` */
        PATH_DYNAMIC, /* every small access is a step, since only the target knows what is attached */
    } path;
    bool is_local; /* it is on the local link, where its control is mapped unless memory is short */

    atomic_bool is_busy; /* a thread is using the fields below */
    enum { LOCK_NONE, LOCK_WANTED, LOCK_HELD, LOCK_UNCHECKED } _Atomic lock;
    enum lock_mode mode;
    struct request_for_lock *wanted; /* with LOCK_WANTED */
    bool is_started;                 /* it is in the group of MPI_Win_start */
    uint32_t posts_needed;
};

/* What a window has under way on one context. Times are values of `clock`, which each flush advances. */
struct outlet {
    btl_context *context;
    struct btl_completion local;  /* operations whose buffers are still in use */
    struct btl_completion checks; /* writes that the target may yet refuse */
    struct outlet *next;
    _Atomic uint64_t clock;
    struct times {
        _Atomic uint64_t used, written, flushed;
    } all, of[]; /* by rank */
};

/* The ranks of a group, in a window. */
struct ranks {
    int *list;
    int count;
};

struct window {
    ompi_osc_base_module_t module;
    _Atomic uint64_t epoch; /* it changes whenever access to all targets ends */
    struct target *targets;
    struct outlet *ordered; /* the outlet of all accumulates, which keeps their order across threads */
    struct outlet *_Atomic outlets;
    atomic_uint requests; /* those that have yet to end */
    atomic_int error;     /* of a request, for the next synchronisation */
    ompi_communicator_t *comm;
    int rank, ranks, flavor;
    char *cards;
    struct control *control;
    btl_region *data_region, *control_region;
    opal_shmem_ds_t *segment; /* of a shared window */

    enum { ACCESS_NONE, ACCESS_FENCED, ACCESS_STARTED, ACCESS_LOCKED_ALL } _Atomic access;
    bool checks_locks;            /* under MPI_Win_lock_all */
    atomic_int locks;             /* the targets that MPI_Win_lock has locked */
    struct ranks started, posted; /* `posted.list` is NULL outside an exposure epoch */
    uint32_t completes_needed;

    pthread_mutex_t mutex; /* it guards additions to `outlets`, the end of ACCESS_FENCED, and attached regions */
    void *attached;        /* a search tree of those that do not overlap */
    struct attachment *overlapping;
};

/* Figures of the library's module. */
extern HIDDEN struct osc_limits {
    size_t key_size, call_size;
} osc_limits;

/* A target's path is known once it has been reached. */
static inline bool target_is_here(const struct target *target)
{
    return target->endpoint && target->path == PATH_HERE;
}

static ALWAYS_INLINE struct window *window_of(const ompi_win_t *win)
{
    return (struct window *)win->w_osc_module;
}

static inline size_t card_size(void)
{
    return sizeof(struct card) + 2 * osc_limits.key_size;
}

static inline struct card *card_of(const struct window *window, int rank)
{
    return (struct card *)(void *)(window->cards + (size_t)rank * card_size());
}

static inline const void *control_key(const struct window *window, int rank)
{
    return card_of(window, rank)->keys + osc_limits.key_size;
}

/* Repeats a call of the library's while it has no room. */
#define RETRY(status, outlet, call)                       \
    while (OPAL_UNLIKELY(((status) = (call)) == -EAGAIN)) \
    outlet_poll(outlet)

/* Unless it says otherwise, a function that returns an int returns one of MPI's or Open MPI's codes. */

/* targets.c. Finds a target's endpoint and maps its memory, unless that has been done. */
int target_reach(struct window *window, int rank);
/* These bracket the use of a target's epoch, which may wait for its lock. */
void target_enter(struct target *target);
void target_leave(struct target *target);

/* outlets.c */
int osc_failure(int status);

static ALWAYS_INLINE int osc_code(int status)
{
    return OPAL_LIKELY(status == 0) ? OMPI_SUCCESS : osc_failure(status);
}

/* Returns the window's outlet on a context, or NULL if there is no memory. */
struct outlet *outlet_on(struct window *window, btl_context *context);
void outlets_free(struct window *window);
/* Makes progress for a caller that waits for something of the outlet's. */
void outlet_poll(struct outlet *outlet);
/* Sends what is packed, and waits. Returns the completion's status. */
int outlet_wait(struct outlet *outlet, const struct btl_completion *completion);

enum { EVERY_RANK = -1 };
enum flush_kind { FLUSH_LOCAL, FLUSH_REMOTE };

/* Completes the operations of every thread. */
int outlets_flush(struct window *window, int rank, enum flush_kind kind);
/* Completes them locally, and has what the ordered outlet posts next take effect after them. */
int outlets_order(struct window *window, int rank);
/* Makes progress now and then, for a program that polls with calls that never have to wait. */
void osc_tick(void);

void outlet_stamp(struct outlet *outlet, int rank, bool writes);

/* Call it after posting an operation. `writes` says that its own completion does not show it to be over. */
static ALWAYS_INLINE void outlet_note(struct outlet *outlet, int rank, bool writes)
{
    /* The clock is read last, so a flush that begins later sees the time that we have seen. */
    uint64_t noted =
        atomic_load_explicit(writes ? &outlet->of[rank].written : &outlet->of[rank].used, memory_order_acquire);
    if (OPAL_UNLIKELY(noted != LOAD(outlet->clock)))
        outlet_stamp(outlet, rank, writes);
}

/* actions.c. What an access does to each element. */
struct action {
    enum { ACTION_INVALID, ACTION_COPY, ACTION_BUILT_IN, ACTION_STEP } kind : 8;
    uint8_t op, element;      /* MPI's operation or OP_COMPARE_SWAP, and the id of a predefined type */
    uint8_t own_op, own_type; /* the library's, for ACTION_BUILT_IN */
    uint8_t size, span;       /* of an element: the bytes of its data, and those from its first to its last */
    bool has_gaps;            /* its extent exceeds its size, so each is a piece of its own */
    bool is_word_sum;         /* it adds doubles, or integers of 32 or 64 bits */
};

enum { OP_COMPARE_SWAP = OMPI_OP_BASE_FORTRAN_OP_MAX, OPS };

extern HIDDEN struct action actions[OPS][OMPI_DATATYPE_MPI_MAX_PREDEFINED], action_put, action_get;

void actions_open(void);
/* Applies an operation that combines to aligned arrays, as they lie in memory. It touches no gap. */
void action_combine(const struct action *action, void *place, const void *operands, size_t count);

/* `size` bytes in blocks that start a stride apart. Operands and results stand end to end. */
struct blocks {
    uint32_t size, block;
    int64_t stride;
};

void action_apply_blocks(const struct action *action, char *place, struct blocks blocks, const char *operands,
                         char *result);

#define ADD_AS(type, place, operand)         \
    do {                                     \
        type sum, given;                     \
        memcpy(&sum, place, sizeof sum);     \
        memcpy(&given, operand, sizeof sum); \
        sum += given;                        \
        memcpy(place, &sum, sizeof sum);     \
    } while (0)

/* Sums of one word are what programs do most, and Open MPI's functions take longer to begin. */
static ALWAYS_INLINE void action_add_word(const struct action *action, char *place, const char *operand)
{
    if (action->own_type == BTL_DOUBLE)
        ADD_AS(double, place, operand);
    else if (action->size == sizeof(uint64_t))
        ADD_AS(uint64_t, place, operand);
    else
        ADD_AS(uint32_t, place, operand);
}

/* dynamic.c */
int dynamic_attach(ompi_win_t *win, void *base, size_t size);
int dynamic_detach(ompi_win_t *win, const void *base);
void dynamic_free(struct window *window);
/* Whether a range is attached. The caller holds the window's mutex. */
bool dynamic_covers(const struct window *window, uint64_t address, size_t size);
int dynamic_routine(void *place, const struct btl_call *call, void *data);

/* From this size an access to a dynamic window is worth a round trip for its key. */
enum { LEAST_LOOKUP = 64 << 10 };

struct found_region {
    uint64_t end;
    _Alignas(8) char key[BTL_MAX_KEY_SIZE];
};

/* Asks a target for the region that holds `address`. */
int dynamic_find(struct window *window, struct outlet *outlet, int rank, uint64_t address, struct found_region *found);

struct side {
    void *buffer;
    int count;
    ompi_datatype_t *type; /* NULL if the access has no such side */
};

/* steps.c. One access of the program's on its way to a target. */
struct route {
    struct window *window;
    struct target *target;
    int rank;
    const struct action *action;
    struct outlet *outlet;
    struct btl_completion *completion; /* a request's, or the outlet's `local` */
    const void *key;                   /* under which the library's own calls carry it out, or NULL for steps */
};

enum { LONGEST_SCRIPT = 4 << 10 };
/* The bytes that we apply through a pointer under one hold of the latch. */
enum { HERE_SHARE = 64 << 10 };

/* The head of a request for ROUTINE_EPOCH, and of its answer if `enters`. Steps and their results follow. */
struct lock_step {
    uint32_t ticket[MODES];
    int32_t status; /* in the answer: that of the steps */
    uint32_t ahead; /* in the answer: 0 if the lock was granted, or else roughly how many come first */
    uint8_t mode;
    bool has_ticket, is_impatient, enters, leaves;
    uint8_t unused[3];
};

void steps_open(void);
/* Does action_combine at a target with PATH_HERE. */
void steps_combine_here(const struct route *route, uint64_t address, struct side operands);
/* Writes the step for a piece, and returns its size; or 0 if it needs more than `room`. */
size_t step_write(char *to, size_t room, const struct action *action, const struct btl_update *piece);
/* Carries out a piece by routines. */
int steps_post(const struct route *route, struct btl_update piece);
/* The most bytes of operands that one call of steps_post_blocks takes. */
size_t steps_room(const struct target *target);
/* Does steps_post for blocks from `address` on, to a target that is open. */
int steps_post_blocks(const struct route *route, uint64_t address, struct blocks blocks, const void *operands,
                      void *result);

/* tickets.c. Does the lock's part of a step. The caller holds the target's latch. */
void lock_take_step(struct lock *lock, struct lock_step *step);

/* locks.c */
void locks_fill(ompi_osc_base_module_t *module);
void lock_forget_request(struct target *target);
/* The caller of these four has entered the target. The first asks for its lock, at its first use under lock-all. */
int lock_want_for_all(struct window *window, int rank);
/* Whether the lock is wanted, and its request has yet to leave. */
bool lock_may_defer(const struct target *target);
/* Lets a piece travel with the request for its lock, and returns whether it fits. */
bool lock_defer(const struct route *route, const struct btl_update *piece);
/* Waits for a lock that is wanted, and carries out what was deferred. */
int lock_obtain(struct window *window, int rank);

/* active.c */
void active_fill(ompi_osc_base_module_t *module);
/* Fails unless an epoch allows access to the target, which the caller has entered. Its lock may still be wanted. */
int epoch_admit(struct window *window, int rank);

/* requests.c. A request is made before its access, joins an outlet if anything has to be posted, and is handed over
 * with the access's code. */
struct request *request_for(struct window *window);
struct btl_completion *request_join(struct request *request, struct outlet *outlet);
int request_hand_over(struct request *request, int code, ompi_request_t **handle);

/* Blocks of a side that start a stride apart, the first at an offset. */
struct grid {
    ptrdiff_t offset, stride;
    size_t block;
};

struct access {
    struct side origin, result, target; /* the target has no buffer */
    int rank;
    ptrdiff_t displacement;
    ompi_op_t *op; /* NULL for a put or a get */
};

static inline char *side_start(struct side side)
{
    return (char *)((uintptr_t)side.buffer + (uintptr_t)side.type->super.true_lb);
}

static inline size_t side_size(struct side side)
{
    return side.type ? (size_t)side.count * side.type->super.size : 0;
}

/* strides.c. Whether an access has many evenly spaced blocks that suit one step, and if so how the target's lie. */
bool strides_find(const struct route *route, const struct access *access, size_t size, struct grid *grid);
int strides_post(const struct route *route, const struct access *access, uint64_t address, size_t size,
                 struct grid grid);

/* walk.c. Checks an access of any shape, and carries it out. `request` may be NULL. */
int walk_access(struct window *window, const struct access *access, struct request *request);
int walk_compare_swap(struct window *window, const struct access *access, const void *expected);

/* access.c */
void access_fill(ompi_osc_base_module_t *module);

/* shared.c. Gives every rank its part of one segment, whose `size` is on its card. */
int shared_allocate(struct window *window, bool is_contiguous, void **base);
void shared_free(struct window *window);
int shared_query(ompi_win_t *win, int rank, size_t *size, int *unit, void *base);

/* window.c */
int window_create(ompi_win_t *win, void **base, size_t size, int unit, ompi_communicator_t *comm, opal_info_t *info,
                  int flavor, int *model);

/* component.c */
void osc_component_fill(ompi_osc_base_component_t *component);
