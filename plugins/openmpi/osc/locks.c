/* Passive epochs. A lock that we can reach in shared memory is taken at once. For any other the request waits, and the
 * epoch's first small accesses join it as a script. The target runs that if it grants the lock, and may release the
 * lock in the same step, so a short epoch takes one round trip. An origin that is refused keeps its place by a ticket,
 * and asks again. */
#include "parts.h"

#include <utlist.h>

enum { MOST_FETCHES = 32 };

/* A reader that holds the lock may be waiting for another reader, which is queued behind a writer. MPI_Win_lock_all
 * leads to that too, since it takes locks in any order. So after this long a reader passes writers that only wait. */
static const double PATIENCE_SECONDS = 1;
static const double LONGEST_PAUSE_SECONDS = 1e-3;

struct request_for_lock {
    struct btl_completion done;
    bool is_sent;
    size_t request_size, answer_size, fetch_count;
    struct iovec fetches[MOST_FETCHES];
    struct window *window; /* set while it is among the `named` */
    int rank;
    pthread_t thread;
    struct request_for_lock *prev, *next;
    union script {
        struct lock_step step;
        _Alignas(8) char bytes[LONGEST_SCRIPT];
    } request, answer;
};

/* The requests of MPI_Win_lock that have yet to be granted, in all windows. A thread has at most one. */
static struct request_for_lock *named;
static atomic_int named_count;
static pthread_mutex_t naming = PTHREAD_MUTEX_INITIALIZER;

static void name_request(struct window *window, int rank)
{
    struct request_for_lock *wanted = window->targets[rank].wanted;
    wanted->window = window;
    wanted->rank = rank;
    wanted->thread = pthread_self();
    pthread_mutex_lock(&naming);
    DL_APPEND(named, wanted);
    named_count++;
    pthread_mutex_unlock(&naming);
}

void lock_forget_request(struct target *target)
{
    if (target->wanted && target->wanted->window) {
        pthread_mutex_lock(&naming);
        DL_DELETE(named, target->wanted);
        named_count--;
        pthread_mutex_unlock(&naming);
    }
    free(target->wanted);
    target->wanted = NULL;
}

static void prepare(struct request_for_lock *wanted, enum lock_mode mode)
{
    wanted->is_sent = false;
    wanted->request_size = wanted->answer_size = sizeof(struct lock_step);
    wanted->fetch_count = 0;
    wanted->window = NULL;
    wanted->request.step = (struct lock_step){.mode = (uint8_t)mode, .enters = true};
}

bool lock_may_defer(const struct target *target)
{
    return target->lock == LOCK_WANTED && !target->wanted->is_sent;
}

bool lock_defer(const struct route *route, const struct btl_update *piece)
{
    struct request_for_lock *wanted = route->target->wanted;
    if (piece->result &&
        (wanted->fetch_count == MOST_FETCHES || piece->size > osc_limits.call_size - wanted->answer_size))
        return false;
    size_t size = step_write(wanted->request.bytes + wanted->request_size, osc_limits.call_size - wanted->request_size,
                             route->action, piece);
    wanted->request_size += size;
    if (size && piece->result) {
        wanted->fetches[wanted->fetch_count++] = (struct iovec){piece->result, piece->size};
        wanted->answer_size += piece->size;
    }
    return size;
}

/* Returns a status of the library's. */
static int invoke(struct window *window, int rank, struct btl_call call, struct btl_completion *completion)
{
    int status;
    call.address = card_of(window, rank)->control;
    call.size = sizeof(struct control);
    RETRY(status, window->ordered,
          btl_invoke(window->ordered->context, window->targets[rank].endpoint, ROUTINE_EPOCH, &call,
                     control_key(window, rank), BTL_COPIED, completion));
    return status;
}

static void send_request(struct window *window, int rank, struct request_for_lock *wanted)
{
    if (wanted->is_sent)
        return;
    wanted->is_sent = true;
    wanted->done = (struct btl_completion){0};
    const struct target *target = &window->targets[rank];
    if (target->latch) {
        wanted->answer.step = wanted->request.step;
        btl_latch_take(target->latch);
        lock_take_step(&target->control->lock, &wanted->answer.step);
        btl_latch_leave(target->latch);
        return;
    }
    struct btl_call call = {0, 0, &wanted->request, wanted->request_size, &wanted->answer, wanted->answer_size};
    int status = invoke(window, rank, call, &wanted->done);
    if (status < 0)
        wanted->done.status = status;
}

/* Those further back in the queue ask less often, so a target gets few requests however many wait. */
static void pause_for_turn(struct window *window, const struct target *target, uint32_t ahead, double round_trip,
                           double waited)
{
    double pause = target->is_local ? 0 : (ahead - 1) * round_trip + waited / 16;
    double end = PMPI_Wtime() + (pause < LONGEST_PAUSE_SECONDS * ahead ? pause : LONGEST_PAUSE_SECONDS * ahead);
    do
        outlet_poll(window->ordered);
    while (PMPI_Wtime() < end);
}

/* Asks until the lock is granted, and leaves the target's state to match. */
static int obtain(struct window *window, int rank, struct request_for_lock *wanted)
{
    struct target *target = &window->targets[rank];
    const struct lock_step *answer = &wanted->answer.step;
    WAITS_IN("MPI_Win_lock", window->comm);
    double began_at = 0, sent_at = 0;
    int status;
    while (send_request(window, rank, wanted),
           (status = outlet_wait(window->ordered, &wanted->done)) == 0 && answer->ahead) {
        double now = PMPI_Wtime();
        if (!wanted->request.step.has_ticket)
            began_at = sent_at = now;
        pause_for_turn(window, target, answer->ahead, now - sent_at, now - began_at);
        memcpy(wanted->request.step.ticket, answer->ticket, sizeof answer->ticket);
        wanted->request.step.has_ticket = true;
        wanted->request.step.is_impatient = target->mode == MODE_SHARED && now - began_at > PATIENCE_SECONDS;
        wanted->is_sent = false;
        sent_at = PMPI_Wtime();
    }
    /* Another thread's flush may have sent the request before it was to leave, so only the answer tells. */
    STORE(target->lock, status < 0 || answer->leaves ? LOCK_UNCHECKED : LOCK_HELD);
    status = status < 0 ? status : answer->status;
    const char *results = wanted->answer.bytes + sizeof *answer;
    for (size_t i = 0; i < wanted->fetch_count && status == 0; results += wanted->fetches[i++].iov_len)
        memcpy(wanted->fetches[i].iov_base, results, wanted->fetches[i].iov_len);
    return osc_code(status);
}

int lock_obtain(struct window *window, int rank)
{
    struct target *target = &window->targets[rank];
    if (target->lock != LOCK_WANTED)
        return OMPI_SUCCESS;
    int code = obtain(window, rank, target->wanted);
    lock_forget_request(target);
    return code;
}

/* A lock on memory that the program can load and store must be held when its call returns. */
static int want(struct window *window, int rank, enum lock_mode mode, bool checks)
{
    struct target *target = &window->targets[rank];
    int code = target_reach(window, rank);
    if (code != OMPI_SUCCESS)
        return code;
    target->mode = mode;
    if (!checks) {
        STORE(target->lock, LOCK_UNCHECKED);
        return OMPI_SUCCESS;
    }
    if (target->is_local || target->pointer || rank == window->rank) {
        struct request_for_lock wanted;
        prepare(&wanted, mode);
        return obtain(window, rank, &wanted);
    }
    if (!(target->wanted = malloc(sizeof *target->wanted)))
        return MPI_ERR_NO_MEM;
    prepare(target->wanted, mode);
    STORE(target->lock, LOCK_WANTED);
    return OMPI_SUCCESS;
}

int lock_want_for_all(struct window *window, int rank)
{
    return window->targets[rank].lock == LOCK_NONE ? want(window, rank, MODE_SHARED, window->checks_locks)
                                                   : OMPI_SUCCESS;
}

enum settling { SETTLE_FETCHES, SETTLE_ALL, SETTLE_AND_LEAVE };

static bool must_settle(const struct target *target, enum settling settling)
{
    return target->lock == LOCK_WANTED && (settling != SETTLE_FETCHES || target->wanted->fetch_count);
}

/* Obtains the wanted locks among some targets. All the requests are sent before the first is awaited. */
static NOINLINE int settle(struct window *window, int first, int end, enum settling settling)
{
    int code = OMPI_SUCCESS;
    for (int pass = end - first > 1 ? 0 : 1; pass < 2; pass++) {
        for (int rank = first; rank < end; rank++) {
            struct target *target = &window->targets[rank];
            if (LOAD(target->epoch) == LOAD(window->epoch) || target->lock == LOCK_NONE)
                continue;
            target_enter(target);
            if (must_settle(target, settling)) {
                target->wanted->request.step.leaves = settling == SETTLE_AND_LEAVE;
                send_request(window, rank, target->wanted);
                int outcome = pass ? lock_obtain(window, rank) : OMPI_SUCCESS;
                code = code != OMPI_SUCCESS ? code : outcome;
            }
            target_leave(target);
        }
    }
    return code;
}

static ALWAYS_INLINE int settle_and_flush(struct window *window, int rank, enum settling settling)
{
    int code = OMPI_SUCCESS;
    if (rank == EVERY_RANK)
        code = settle(window, 0, window->ranks, settling);
    else if (OPAL_UNLIKELY(LOAD(window->targets[rank].epoch) != LOAD(window->epoch)))
        code = settle(window, rank, rank + 1, settling);
    int flushed = outlets_flush(window, rank, settling == SETTLE_FETCHES ? FLUSH_LOCAL : FLUSH_REMOTE);
    return code != OMPI_SUCCESS ? code : flushed;
}

/* Nobody waits for a release. The ordered outlet keeps it ahead of our next request. */
static int release(struct window *window, int rank)
{
    struct target *target = &window->targets[rank];
    struct outlet *outlet = window->ordered;
    struct lock_step step = {.mode = (uint8_t)target->mode, .leaves = true};
    int status = 0;
    if (target->lock == LOCK_HELD && target->latch) {
        btl_latch_take(target->latch);
        target->control->lock.inside[target->mode]--;
        btl_latch_leave(target->latch);
    } else if (target->lock == LOCK_HELD) {
        status = invoke(window, rank, (struct btl_call){.request = &step, .request_size = sizeof step}, &outlet->local);
        outlet_note(outlet, rank, true);
        btl_push(outlet->context);
    }
    STORE(target->epoch, 0);
    STORE(target->lock, LOCK_NONE);
    return osc_code(status);
}

/* A fence opens an epoch only if accesses follow, so a lock may come after one. */
static int begin_passive(struct window *window)
{
    if (window->access == ACCESS_FENCED) {
        /* The epoch must not change again once a thread has gone on to use its lock. */
        pthread_mutex_lock(&window->mutex);
        if (window->access == ACCESS_FENCED)
            window->epoch++;
        window->access = ACCESS_NONE;
        pthread_mutex_unlock(&window->mutex);
    }
    return window->access == ACCESS_NONE ? OMPI_SUCCESS : MPI_ERR_RMA_SYNC;
}

/* A thread gets its locks in the order in which it names them, which is how programs avoid deadlocks. Another thread
 * may have entered the target, and be obtaining the lock for it. */
static int obtain_earlier(void)
{
    while (LOAD(named_count)) {
        pthread_mutex_lock(&naming);
        const struct request_for_lock *own = named;
        while (own && !pthread_equal(own->thread, pthread_self()))
            own = own->next;
        bool has_entered = own && !atomic_exchange(&own->window->targets[own->rank].is_busy, true);
        pthread_mutex_unlock(&naming);
        if (!own)
            break;
        if (has_entered) {
            struct target *target = &own->window->targets[own->rank];
            int code = lock_obtain(own->window, own->rank);
            target_leave(target);
            return code;
        }
        wait_poll();
    }
    return OMPI_SUCCESS;
}

static int lock(int type, int rank, int assertions, ompi_win_t *win)
{
    struct window *window = window_of(win);
    struct target *target = &window->targets[rank];
    int code = begin_passive(window);
    if (code != OMPI_SUCCESS || (code = obtain_earlier()) != OMPI_SUCCESS)
        return code;
    target_enter(target);
    code = target->lock != LOCK_NONE ? MPI_ERR_RMA_SYNC
                                     : want(window, rank, type == MPI_LOCK_SHARED ? MODE_SHARED : MODE_EXCLUSIVE,
                                            !(assertions & MPI_MODE_NOCHECK));
    if (code == OMPI_SUCCESS)
        window->locks++;
    if (code == OMPI_SUCCESS && target->lock == LOCK_WANTED)
        name_request(window, rank);
    target_leave(target);
    return code;
}

static int unlock(int rank, ompi_win_t *win)
{
    struct window *window = window_of(win);
    if (window->access != ACCESS_NONE || window->targets[rank].lock == LOCK_NONE)
        return MPI_ERR_RMA_SYNC;
    int code = settle_and_flush(window, rank, SETTLE_AND_LEAVE), released = release(window, rank);
    window->locks--;
    return code != OMPI_SUCCESS ? code : released;
}

static int lock_all(int assertions, ompi_win_t *win)
{
    struct window *window = window_of(win);
    int code = window->locks || !ompi_win_allow_locks(win) ? MPI_ERR_RMA_SYNC : begin_passive(window);
    if (code != OMPI_SUCCESS)
        return code;
    window->checks_locks = !(assertions & MPI_MODE_NOCHECK);
    window->access = ACCESS_LOCKED_ALL;
    if (window->flavor != MPI_WIN_FLAVOR_SHARED)
        return lock_want_for_all(window, window->rank);
    for (int rank = 0; rank < window->ranks && window->checks_locks && code == OMPI_SUCCESS; rank++)
        code = lock_want_for_all(window, rank);
    return code;
}

static int unlock_all(ompi_win_t *win)
{
    struct window *window = window_of(win);
    if (window->access != ACCESS_LOCKED_ALL)
        return MPI_ERR_RMA_SYNC;
    int code = settle_and_flush(window, EVERY_RANK, SETTLE_AND_LEAVE);
    for (int rank = 0; rank < window->ranks; rank++) {
        int released = window->targets[rank].lock == LOCK_NONE ? OMPI_SUCCESS : release(window, rank);
        code = code != OMPI_SUCCESS ? code : released;
    }
    window->access = ACCESS_NONE;
    return code;
}

static int synchronise_copies(ompi_win_t *win)
{
    (void)win;
    osc_tick();
    atomic_thread_fence(memory_order_seq_cst);
    return OMPI_SUCCESS;
}

static ALWAYS_INLINE int flush_passive(ompi_win_t *win, int rank, enum settling settling)
{
    struct window *window = window_of(win);
    if (rank == MPI_PROC_NULL)
        return OMPI_SUCCESS;
    if (OPAL_UNLIKELY(rank < EVERY_RANK || rank >= window->ranks))
        return MPI_ERR_RANK;
    if (LOAD(window->access) != ACCESS_LOCKED_ALL && !LOAD(window->locks))
        return MPI_ERR_RMA_SYNC;
    /* Loads and stores leave nothing under way. */
    if (rank != EVERY_RANK &&
        atomic_load_explicit(&window->targets[rank].epoch, memory_order_acquire) == LOAD(window->epoch) &&
        window->targets[rank].path == PATH_HERE)
        return synchronise_copies(win);
    return settle_and_flush(window, rank, settling);
}

static int flush(int rank, ompi_win_t *win)
{
    return rank == EVERY_RANK ? MPI_ERR_RANK : flush_passive(win, rank, SETTLE_ALL);
}

static int flush_all(ompi_win_t *win)
{
    return flush_passive(win, EVERY_RANK, SETTLE_ALL);
}

static int flush_local(int rank, ompi_win_t *win)
{
    return rank == EVERY_RANK ? MPI_ERR_RANK : flush_passive(win, rank, SETTLE_FETCHES);
}

static int flush_local_all(ompi_win_t *win)
{
    return flush_passive(win, EVERY_RANK, SETTLE_FETCHES);
}

void locks_fill(ompi_osc_base_module_t *module)
{
    module->osc_lock = lock;
    module->osc_unlock = unlock;
    module->osc_lock_all = lock_all;
    module->osc_unlock_all = unlock_all;
    module->osc_flush = flush;
    module->osc_flush_all = flush_all;
    module->osc_flush_local = flush_local;
    module->osc_flush_local_all = flush_local_all;
    module->osc_sync = synchronise_copies;
}
