#include "sweep.h"
#include <time.h>

enum { GUARD = 8, UNWRITTEN = 0x5a, EACH = -1 };

/* Blocks end to end, with a guard behind them. */
struct side {
    char *bytes;
    size_t size;
    struct iovec list[MAX_RANKS];
};

struct buffers {
    struct side source, result, expected;
    void *from, *to; /* what the call is given */
    size_t sizes[MAX_RANKS];
};

static bool combines(enum collective_kind kind)
{
    return kind >= REDUCE;
}

static bool is_rooted(enum collective_kind kind)
{
    return kind >= BROADCAST && kind <= REDUCE;
}

static bool takes_lists(enum collective_kind kind)
{
    return kind == GATHERV || kind == SCATTERV || kind == ALLGATHER_INTO || kind == ALLTOALLV;
}

static bool scatters(enum collective_kind kind)
{
    return kind == SCATTER || kind == SCATTERV;
}

static bool exchanges(enum collective_kind kind)
{
    return kind == ALLTOALL || kind == ALLTOALLV;
}

/* Where blocks may differ, a third are full, a third empty, and a third half full. */
static size_t count_for(const struct attempt *attempt, int index)
{
    bool differs = takes_lists(attempt->kind) || attempt->kind == ALLGATHERV || attempt->kind == REDUCE_SCATTER;
    size_t counts[] = {attempt->count, 0, attempt->count / 2};
    return counts[differs ? (attempt->seed + index) % 3 : 0];
}

static size_t words_of(const struct attempt *attempt)
{
    return attempt->words ? attempt->words : 1;
}

static void allocate_side(struct side *side, size_t size)
{
    side->size = size;
    CHECK((side->bytes = malloc(size + GUARD)));
    memset(side->bytes, UNWRITTEN, size + GUARD);
}

/* Lays out the blocks that pass from one rank to another, where either may be EACH. Lists run backwards. */
static void lay_out_blocks(const struct attempt *attempt, struct side *side, int from, int to, bool fills)
{
    int blocks = from == EACH || to == EACH ? btl_team_size(attempt->team) : 1;
    uint64_t seeds[MAX_RANKS];
    size_t size = 0;
    for (int i = 0; i < blocks; i++) {
        int sender = from == EACH ? i : from, receiver = to == EACH ? i : to;
        size += side->list[i].iov_len = count_for(attempt, sender + 2 * receiver);
        seeds[i] = (attempt->seed * MAX_RANKS + sender) * MAX_RANKS + receiver;
    }
    allocate_side(side, size);
    char *at = side->bytes;
    for (int place = 0; place < blocks; place++) {
        int i = takes_lists(attempt->kind) ? blocks - 1 - place : place;
        side->list[i].iov_base = at;
        if (fills)
            fill_pattern(at, side->list[i].iov_len, seeds[i]);
        at += side->list[i].iov_len;
    }
}

static void prepare_result(const struct attempt *attempt, struct buffers *buffers, int from, int to, bool is_filled)
{
    lay_out_blocks(attempt, &buffers->result, from, to, is_filled);
    lay_out_blocks(attempt, &buffers->expected, from, to, true);
    buffers->to = buffers->result.bytes;
}

static void prepare_source(const struct attempt *attempt, struct buffers *buffers, int from, int to)
{
    lay_out_blocks(attempt, &buffers->source, from, to, true);
    buffers->from = buffers->source.bytes;
}

static void prepare_gather(const struct attempt *attempt, struct buffers *buffers, int own)
{
    prepare_source(attempt, buffers, own, 0);
    if (is_rooted(attempt->kind) && own != attempt->root)
        return;
    prepare_result(attempt, buffers, EACH, 0, false);
    if (!attempt->in_place)
        return;
    memcpy(buffers->result.list[own].iov_base, buffers->from, buffers->source.size);
    buffers->from = takes_lists(attempt->kind) ? buffers->result.list[own].iov_base : buffers->to;
}

static void prepare_scatter(const struct attempt *attempt, struct buffers *buffers, int own)
{
    if (own == attempt->root)
        prepare_source(attempt, buffers, own, EACH);
    if (own == attempt->root && attempt->in_place)
        buffers->to = attempt->kind == SCATTERV ? buffers->source.list[own].iov_base : buffers->from;
    else
        prepare_result(attempt, buffers, attempt->root, own, false);
}

static void prepare_exchange(const struct attempt *attempt, struct buffers *buffers, int own)
{
    prepare_source(attempt, buffers, own, EACH);
    prepare_result(attempt, buffers, EACH, own, false);
    if (attempt->in_place && attempt->kind == ALLTOALL)
        buffers->from = memcpy(buffers->to, buffers->from, buffers->source.size);
}

/* A word has a mark of its place, and the span of ranks that it covers. Only a span and the next one can be joined. */
static void join_spans(void *result, const void *left, const void *right, size_t count, void *data)
{
    const uint32_t *a = left, *b = right;
    for (size_t i = 0, words = count * *(const size_t *)data; i < words; i++) {
        if (a[i] >> 16 != b[i] >> 16 || (a[i] & 0xff) != (b[i] >> 8 & 0xff))
            FAIL("the operands %#x and %#x are not neighbours in that order", a[i], b[i]);
        ((uint32_t *)result)[i] = (a[i] & ~0xffU) | (b[i] & 0xff);
    }
}

/* Writes what the ranks from `first` up to `end` give together, from the word `start` of their arrays on. */
static void fill_combined(const struct attempt *attempt, void *to, size_t start, size_t words, uint32_t first,
                          uint32_t end)
{
    uint32_t *out = to, span = first << 8 | end, weight = end * end * end - first * first * first;
    for (size_t i = 0; i < words; i++) {
        uint32_t mark = (uint32_t)(start + i + attempt->seed) * 2654435761U;
        out[i] = attempt->words ? (mark & ~0xffffU) | span : mark * weight;
    }
}

static void prepare_reduction(const struct attempt *attempt, struct buffers *buffers, int own)
{
    int ranks = btl_team_size(attempt->team);
    int end = attempt->kind == INCLUSIVE_SCAN ? own + 1 : attempt->kind == EXCLUSIVE_SCAN ? own : ranks;
    size_t each = words_of(attempt), share = count_for(attempt, own) * each, start = 0, all = 0;
    for (int rank = 0; rank < (attempt->kind == REDUCE_SCATTER ? ranks : 1); rank++) {
        start = rank == own ? all : start;
        all += buffers->sizes[rank] * each;
    }
    allocate_side(&buffers->source, all * sizeof(uint32_t));
    fill_combined(attempt, buffers->from = buffers->source.bytes, 0, all, own, own + 1);
    if (attempt->kind == REDUCE && own != attempt->root)
        return;
    allocate_side(&buffers->result, (attempt->in_place ? all : share) * sizeof(uint32_t));
    allocate_side(&buffers->expected, buffers->result.size);
    buffers->to = buffers->result.bytes;
    if (attempt->in_place) {
        memcpy(buffers->expected.bytes, buffers->from, buffers->source.size);
        buffers->from = memcpy(buffers->to, buffers->from, buffers->source.size);
    }
    fill_combined(attempt, buffers->expected.bytes, start, end ? share : 0, 0, end);
}

static void prepare(const struct attempt *attempt, struct buffers *buffers)
{
    int own = btl_team_rank(attempt->team);
    for (int rank = 0; rank < btl_team_size(attempt->team); rank++)
        buffers->sizes[rank] = count_for(attempt, rank);
    if (combines(attempt->kind))
        prepare_reduction(attempt, buffers, own);
    else if (exchanges(attempt->kind))
        prepare_exchange(attempt, buffers, own);
    else if (scatters(attempt->kind))
        prepare_scatter(attempt, buffers, own);
    else if (attempt->kind == BROADCAST)
        prepare_result(attempt, buffers, attempt->root, 0, own == attempt->root);
    else if (attempt->kind != BARRIER)
        prepare_gather(attempt, buffers, own);
}

static int call_reduction(struct attempt *a, const struct buffers *b, struct btl_completion *done)
{
    struct btl_reduction by = {a->words * sizeof(uint32_t), join_spans, &a->words};
    enum btl_scan_kind scan = a->kind == INCLUSIVE_SCAN ? BTL_INCLUSIVE : BTL_EXCLUSIVE;
    switch (a->kind) {
    case REDUCE:
        return a->words ? btl_reduce_by(a->team, b->from, b->to, a->count, &by, a->root, done)
                        : btl_reduce(a->team, b->from, b->to, a->count, BTL_UINT32, BTL_ADD, a->root, done);
    case ALLREDUCE:
        return a->words ? btl_allreduce_by(a->team, b->from, b->to, a->count, &by, done)
                        : btl_allreduce(a->team, b->from, b->to, a->count, BTL_UINT32, BTL_ADD, done);
    case REDUCE_SCATTER:
        return a->words ? btl_reduce_scatter_by(a->team, b->from, b->to, b->sizes, &by, done)
                        : btl_reduce_scatter(a->team, b->from, b->to, b->sizes, BTL_UINT32, BTL_ADD, done);
    default:
        return a->words ? btl_scan_by(a->team, b->from, b->to, a->count, &by, scan, done)
                        : btl_scan(a->team, b->from, b->to, a->count, BTL_UINT32, BTL_ADD, scan, done);
    }
}

static int call(struct attempt *a, const struct buffers *b, struct btl_completion *done)
{
    const struct iovec *sources = b->source.bytes ? b->source.list : NULL;
    const struct iovec *results = b->result.bytes ? b->result.list : NULL;
    int own = btl_team_rank(a->team);
    switch (a->kind) {
    case BARRIER:
        return btl_barrier(a->team, done);
    case BROADCAST:
        return btl_broadcast(a->team, b->to, a->count, a->root, done);
    case GATHER:
        return btl_gather(a->team, b->from, b->to, a->count, a->root, done);
    case GATHERV:
        return btl_gatherv(a->team, b->from, b->source.size, results, a->root, done);
    case SCATTER:
        return btl_scatter(a->team, b->from, b->to, a->count, a->root, done);
    case SCATTERV:
        return btl_scatterv(a->team, sources, b->to, count_for(a, a->root + 2 * own), a->root, done);
    case ALLGATHER:
        return btl_allgather(a->team, b->from, b->to, a->count, done);
    case ALLGATHERV:
        return btl_allgatherv(a->team, b->from, b->to, b->sizes, done);
    case ALLGATHER_INTO:
        return btl_allgather_into(a->team, b->from, results, done);
    case ALLTOALL:
        return btl_alltoall(a->team, b->from, b->to, a->count, done);
    case ALLTOALLV:
        return btl_alltoallv(a->team, sources, results, done);
    default:
        return call_reduction(a, b, done);
    }
}

static bool holds(const struct side *side, const struct side *expected)
{
    return !side->bytes || memcmp(side->bytes, expected->bytes, side->size + GUARD) == 0;
}

void try_attempt(struct attempt attempt)
{
    struct buffers buffers = {0};
    struct btl_completion done = {0};
    struct side before;
    prepare(&attempt, &buffers);
    allocate_side(&before, buffers.source.size);
    if (before.size)
        memcpy(before.bytes, buffers.source.bytes, before.size);
    note_place(HERE);
    int status = call(&attempt, &buffers, attempt.has_completion ? &done : BTL_BLOCKING);
    memset(buffers.sizes, 0xff, sizeof buffers.sizes); /* The lists are free on return. */
    memset(buffers.source.list, 0xff, sizeof buffers.source.list);
    memset(buffers.result.list, 0xff, sizeof buffers.result.list);
    if (status == 0 && attempt.has_completion)
        status = btl_wait(btl_tag_context(me.module), &done, -1);
    CHECK_THAT(status == 0 && holds(&buffers.result, &buffers.expected) && holds(&buffers.source, &before),
               "kind %d among %d: %s; count %zu, words %zu, root %d, in place %d, completion %d", attempt.kind,
               btl_team_size(attempt.team), status ? btl_last_error() : "wrong bytes", attempt.count, attempt.words,
               attempt.root, attempt.in_place, attempt.has_completion);
    free(before.bytes);
    free(buffers.source.bytes);
    free(buffers.result.bytes);
    free(buffers.expected.bytes);
}

/* Each count is the largest that fits so many bytes of a slot, and `more`. The small ones come first. */
static const struct {
    size_t bytes, more;
} edges[] = {
    {0, 0},       {0, 1},       {CELL_BYTES, 0},  {CELL_BYTES, 1},  {2 * KIB, 0},
    {2 * KIB, 1}, {8 * KIB, 1}, {CHUNK_BYTES, 0}, {CHUNK_BYTES, 1}, {2 * CHUNK_BYTES + 20 * KIB, 3},
};

enum { SMALL_EDGES = 7 };

static void try_edge(struct attempt attempt, size_t edge)
{
    size_t ranks = btl_team_size(attempt.team), sharers = attempt.kind == REDUCE_SCATTER ? ranks : 1;
    size_t element = combines(attempt.kind) ? words_of(&attempt) * sizeof(uint32_t) : 1;
    if (scatters(attempt.kind) || exchanges(attempt.kind))
        sharers = ranks > 1 ? ranks - 1 : 1;
    attempt.count = edges[edge].bytes / sharers / element + edges[edge].more;
    attempt.root = is_rooted(attempt.kind) ? attempt.root : 0;
    try_attempt(attempt);
}

void sweep_sizes(btl_team *team, unsigned thinning)
{
    uint64_t random = btl_team_size(team);
    for (enum collective_kind kind = BARRIER; kind < COLLECTIVE_KINDS; kind++) {
        for (size_t edge = 0; edge < (kind == BARRIER ? 1 : COUNT_OF(edges)); edge++) {
            for (unsigned form = 0; form < (combines(kind) ? 8 : 4); form++) {
                struct attempt attempt = {team, kind, .in_place = form & 1, .has_completion = form & 2};
                attempt.words = form & 4 ? 3 : 0;
                attempt.seed = splitmix64(&random) >> 32;
                attempt.root = (int)(splitmix64(&random) % btl_team_size(team));
                if (splitmix64(&random) % thinning == 0)
                    try_edge(attempt, edge);
            }
        }
    }
}

void sweep_roots(btl_team *team)
{
    uint64_t seed = 0;
    for (enum collective_kind kind = BARRIER; kind < COLLECTIVE_KINDS; kind++)
        for (int root = 0; is_rooted(kind) && root < btl_team_size(team); root++)
            for (unsigned form = 0; form < (kind == REDUCE ? 4 : 2); form++, seed++)
                try_attempt((struct attempt){team, kind, 5, root, seed % 3 == 0, form & 1, form & 2, seed});
}

void mix_attempts(btl_team *team, int calls, uint64_t seed)
{
    enum { CALLS_PER_LAGGARD = 16 };
    int ranks = btl_team_size(team);
    for (int i = 0; i < calls; i++) {
        struct attempt attempt = {team, splitmix64(&seed) % COLLECTIVE_KINDS, .seed = i};
        attempt.root = (int)(splitmix64(&seed) % ranks);
        attempt.in_place = splitmix64(&seed) % 2;
        attempt.has_completion = splitmix64(&seed) % 8 == 0;
        attempt.words = splitmix64(&seed) % 3;
        size_t choices = splitmix64(&seed) % 4 ? SMALL_EDGES : COUNT_OF(edges);
        if (splitmix64(&seed) % 4 == 0 && i / CALLS_PER_LAGGARD % ranks == btl_team_rank(team))
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        try_edge(attempt, splitmix64(&seed) % choices);
    }
}
