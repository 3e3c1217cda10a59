/* Barrier, and small allgathers and allreduces, through a host's shared segment.
 *
 * Each member writes its block into its own cell. On one host, all then read all cells. On several, the leader reads
 * them, gathers the other hosts' from their leaders, and publishes the whole. Every member has every block in the end,
 * and combines them in the order of recursive doubling, so the bits of a sum do not depend on where the ranks run.
 *
 * Rounds use two sets of cells in turn. Nobody can begin a round before all have left the last but one. */
#include "collective/hosts.h"

enum { CELL_BYTES = 496, WHOLE_BYTES = 32 << 10 };

struct cell {
    _Alignas(APART) _Atomic uint64_t round; /* the latest for which `bytes` has been written */
    _Alignas(16) char bytes[CELL_BYTES];
};

struct segment {
    _Alignas(APART) atomic_uint sleepers; /* how many seats have `sleeps` set */
    struct {
        _Alignas(APART) _Atomic uint64_t round;
        _Alignas(16) char bytes[WHOLE_BYTES];
    } wholes[2];
    struct seat {
        struct cell cells[2];
        _Alignas(APART) atomic_bool sleeps; /* whoever ends its wait must wake it */
    } seats[];
};

/* One member's part in a round. */
struct visit {
    struct hosts *hosts;
    struct btl_team *team;
    const int *neighbours; /* the members on this host */
    int seats, seat;
    uint64_t round;
    int arrived; /* the seats before this one are known to have been filled */
    bool reads_cells;
    struct rank_wait wait;
    uint64_t watched_at;
};

size_t segment_size_for(int local_members)
{
    return sizeof(struct segment) + (size_t)local_members * sizeof(struct seat);
}

static size_t block_of(const struct collective *collective)
{
    return collective->count * max_u64(collective->by.element_size, 1);
}

bool segment_takes(const struct hosts *hosts, const struct btl_team *team, const struct collective *collective)
{
    size_t block = block_of(collective);
    return hosts->segment && block <= CELL_BYTES && (hosts->count == 1 || block * (size_t)team->size <= WHOLE_BYTES) &&
           (collective->schedule == schedule_barrier || collective->schedule == schedule_allreduce ||
            collective->schedule == schedule_allgather);
}

static struct cell *cell_at(const struct visit *visit, int seat)
{
    return &visit->hosts->segment->seats[seat].cells[visit->round % 2];
}

static bool all_have_arrived(struct visit *visit)
{
    while (visit->arrived < visit->seats && atomic_load(&cell_at(visit, visit->arrived)->round) == visit->round)
        visit->arrived++;
    return visit->arrived == visit->seats;
}

/* The rank of the job that the wait lacks, or ANY_RANK once it is over. */
static int lacking(struct visit *visit)
{
    bool has_all = visit->reads_cells
                       ? all_have_arrived(visit)
                       : atomic_load(&visit->hosts->segment->wholes[visit->round % 2].round) == visit->round;
    return has_all ? ANY_RANK : team_job_rank(visit->team, visit->neighbours[visit->reads_cells ? visit->arrived : 0]);
}

static bool set_sleeping(struct segment *segment, int seat, bool sleeps)
{
    atomic_bool *flag = &segment->seats[seat].sleeps;
    bool changes = atomic_load(flag) != sleeps && atomic_exchange(flag, sleeps) != sleeps;
    if (changes)
        atomic_fetch_add(&segment->sleepers, sleeps ? 1U : -1U);
    return changes;
}

static int reach(struct btl_job *job, int rank, struct channel **channel)
{
    struct btl_endpoint *endpoint;
    int status = job_endpoint(job, rank, &endpoint);
    return status < 0 ? status : channel_to_receiver(&job->context->worker, endpoint, 0, channel);
}

static COLD void wake_sleepers(const struct visit *visit, int seats)
{
    struct btl_job *job = visit->team->job;
    struct channel *channel;
    enum hold hold = lock_take(&job->context->lock);
    for (int seat = 0; seat < seats; seat++)
        if (set_sleeping(visit->hosts->segment, seat, false) &&
            reach(job, team_job_rank(visit->team, visit->neighbours[seat]), &channel) == 0)
            channel_wake_peer(channel);
    lock_leave(&job->context->lock, hold);
}

/* A member that has gone may have filled its cell just before, so that is looked at once more. */
static COLD int watch(struct visit *visit, int rank)
{
    struct channel *channel;
    int status = reach(visit->team->job, rank, &channel);
    if (status == 0)
        keepalive_watch(channel, true);
    if (status == 0 || lacking(visit) != rank)
        return 0;
    team_note_failure(visit->team, rank, status);
    return status;
}

static int check_visit(struct btl_context *context, struct wait *wait)
{
    struct visit *visit = wait->data;
    const struct failure *failure = load_acquire(&visit->team->failure);
    if (unlikely(wait->is_drowsy))
        set_sleeping(visit->hosts->segment, visit->seat, true);
    int rank = lacking(visit);
    if (rank == ANY_RANK || unlikely(failure))
        return rank == ANY_RANK ? 1 : failure_explain(failure);
    visit->watched_at = visit->watched_at ? visit->watched_at : context->now;
    /* A wait that lasts has the keepalive watch the member that it lacks, again and again. */
    if (likely(context->now < visit->watched_at + CHECK_PERIOD))
        return 0;
    visit->watched_at = context->now;
    return watch(visit, rank);
}

static void interrupt(struct rank_wait *wait, int status)
{
    (void)status;
    context_rouse(wait->team->job->context, true);
}

static int awaited(const struct rank_wait *wait, bool *blocks)
{
    *blocks = true;
    return lacking(CONTAINER_OF(wait, struct visit, wait));
}

static bool is_over(void *visit)
{
    return lacking(visit) == ANY_RANK;
}

static int await(struct visit *visit)
{
    struct btl_job *job = visit->team->job;
    if (context_wait_briefly(job->context, is_over, visit))
        return 0;
    enum hold hold = lock_take(&job->context->lock);
    job_begin_wait(job, &visit->wait,
                   (struct rank_wait){visit->team, .is_ordered = true, .interrupt = interrupt, .awaited = awaited});
    lock_leave(&job->context->lock, hold);
    int status = context_wait(job->context, &(struct wait){.check = check_visit, .deadline = NEVER, .data = visit});
    hold = lock_take(&job->context->lock);
    job_end_wait(job, &visit->wait);
    lock_leave(&job->context->lock, hold);
    set_sleeping(visit->hosts->segment, visit->seat, false);
    return status;
}

/* The plan is that of a team of leaders with one byte each, so its offsets count hosts. */
static void add_leaders_step(void *data, const struct allgather_step *step)
{
    struct hosts *hosts = data;
    size_t start = (size_t)hosts->starts[step->offset] * hosts->block;
    size_t size = (size_t)hosts->starts[step->offset + step->size] * hosts->block - start;
    if (step->sends)
        chain_send(hosts->chain, hosts_leader(hosts, step->peer), hosts->blocks + start, size);
    else
        chain_wait(hosts->chain, hosts_leader(hosts, step->peer), hosts->blocks + start, size);
}

static int prepare_leaders_chain(struct hosts *hosts, struct btl_team *team, size_t block)
{
    if (hosts->chain && hosts->block == block && chain_check(hosts->chain) == 0)
        return 0;
    if (hosts->chain)
        chain_destroy(hosts->chain);
    hosts->chain = NULL;
    hosts->block = block;
    int status = collective_create_chain(team, &hosts->chain);
    if (status == 0 && (hosts->blocks = chain_buffer(hosts->chain, (size_t)team->size * block)))
        team_plan_allgather(&(struct btl_team){.rank = hosts->host_of[team->rank], .size = hosts->count}, block > 0,
                            add_leaders_step, hosts);
    return status < 0 ? status : chain_check(hosts->chain);
}

static int lead(struct visit *visit, size_t block)
{
    struct hosts *hosts = visit->hosts;
    char *ours = hosts->blocks + (size_t)(visit->neighbours - hosts->members) * block;
    for (int seat = 0; seat < visit->seats; seat++)
        memcpy(ours + (size_t)seat * block, cell_at(visit, seat)->bytes, block);
    int status = collective_run_chain(&hosts->chain);
    if (status < 0)
        return status;
    memcpy(hosts->segment->wholes[visit->round % 2].bytes, hosts->blocks, (size_t)visit->team->size * block);
    atomic_store(&hosts->segment->wholes[visit->round % 2].round, visit->round);
    if (atomic_load(&hosts->segment->sleepers))
        wake_sleepers(visit, visit->seats);
    return 0;
}

static const void *block_from(const struct visit *visit, int member, size_t block)
{
    const struct hosts *hosts = visit->hosts;
    return hosts->count == 1
               ? cell_at(visit, member)->bytes
               : hosts->segment->wholes[visit->round % 2].bytes + (size_t)hosts->positions[member] * block;
}

struct fold {
    const struct visit *visit;
    const struct btl_reduction *by;
    size_t count, block;
    int core; /* the largest power of two within the team */
};

/* Returns what `width` members from `first` on hold after doubling among themselves: in `room`, or one's own block. */
static const void *fold_members(const struct fold *fold, int first, int width, void *room)
{
    _Alignas(16) char other[CELL_BYTES];
    if (width == 1 && first + fold->core >= fold->visit->team->size)
        return block_from(fold->visit, first, fold->block);
    const void *left =
        width == 1 ? block_from(fold->visit, first, fold->block) : fold_members(fold, first, width / 2, room);
    const void *right = width == 1 ? block_from(fold->visit, first + fold->core, fold->block)
                                   : fold_members(fold, first + width / 2, width / 2, other);
    fold->by->combine(room, left, right, fold->count, fold->by->data);
    return room;
}

static void take_result(const struct visit *visit, const struct collective *collective, size_t block)
{
    int size = visit->team->size;
    if (collective->schedule == schedule_allreduce) {
        struct fold fold = {visit, &collective->by, collective->count, block,
                            1 << (31 - __builtin_clz((unsigned)size))};
        fold_members(&fold, 0, fold.core, collective->result);
        return;
    }
    for (int member = 0; member < size; member++)
        memcpy((char *)collective->result + (size_t)member * block, block_from(visit, member, block), block);
}

int segment_run(struct hosts *hosts, struct btl_team *team, const struct collective *collective)
{
    int host = hosts->host_of[team->rank], seat = hosts->positions[team->rank] - hosts->starts[host];
    size_t block = block_of(collective);
    bool leads = hosts->count > 1 && seat == 0;
    const struct failure *failure = load_acquire(&team->failure);
    int status = failure ? failure_explain(failure) : leads ? prepare_leaders_chain(hosts, team, block) : 0;
    if (status < 0)
        return status;
    struct visit visit = {hosts, team,           hosts->members + hosts->starts[host],     hosts_size(hosts, host),
                          seat,  ++hosts->round, .reads_cells = leads || hosts->count == 1};
    const char *source = collective->source;
    if (collective->schedule == schedule_allgather && block && source == collective->result)
        source += (size_t)team->rank * block;
    copy_bytes(cell_at(&visit, seat)->bytes, source, block);
    atomic_store(&cell_at(&visit, seat)->round, visit.round);
    if (unlikely(atomic_load(&hosts->segment->sleepers)) && all_have_arrived(&visit))
        wake_sleepers(&visit, hosts->count == 1 ? visit.seats : 1);
    if ((status = await(&visit)) < 0 || (leads && (status = lead(&visit, block)) < 0))
        collective_give_up(team, status);
    else if (block)
        take_result(&visit, collective, block);
    return status;
}
