/* Waits and tests, on one word or many. */
#include "waits.h"
#include "memory.h"

#include <inttypes.h>
#include <limits.h>
#include <time.h>

/* A wait asks to be woken only this often, so that it does not slow down a PE that keeps storing to us. */
enum { ASKING_PERIOD_NS = 100000 };

struct waiter {
    int (*holds)(void *data);
    void *data;
    uint64_t asked_at;
};

static _Thread_local const struct waiter *own_waiter;

static int ask_and_check(void *data)
{
    struct waiter *waiter = data;
    struct timespec time;
    if (waiter->holds(waiter->data))
        return true;
    clock_gettime(CLOCK_MONOTONIC, &time);
    uint64_t now = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    if (waiter->asked_at && now - waiter->asked_at < ASKING_PERIOD_NS)
        return false;
    if (waiter->asked_at)
        atomic_store(&((struct heap_head *)(void *)runtime.heap.base)->may_sleep, true);
    waiter->asked_at = now;
    return waiter->holds(waiter->data);
}

void wait_for(const char *call, int (*holds)(void *data), void *data)
{
    if (holds(data))
        return;
    enter(call);
    /* The library ends a wait with no time limit once all other PEs are leaving, but a thread of ours may yet
     * end it. */
    int status, limit_ms = runtime.thread_level == SHMEM_THREAD_MULTIPLE ? INT_MAX : -1;
    struct waiter waiter = {holds, data, 0};
    own_waiter = &waiter;
    do
        status = btl_window_wait_for(runtime.info.context, runtime.heap.window, ask_and_check, &waiter, limit_ms);
    while (status == -ETIME);
    own_waiter = NULL;
    must(status);
}

static int never(void *data)
{
    (void)data;
    return false;
}

void give_way(const char *call)
{
    enter(call);
    int status = btl_window_wait_for(runtime.info.context, runtime.heap.window, never, NULL, 0);
    must(status == -ETIME ? 0 : status);
}

/* A wait or a test. */
struct query {
    enum { ALL, ANY, SOME } kind;
    int (*compare)(const void *word, const void *value); /* its sign is that of the word less the value */
    size_t size;
    const void *words;
    size_t count;
    const int *excluded; /* or NULL */
    int relation;
    const void *values;
    bool has_many_values;
    size_t *indices; /* for SOME */
    size_t result;   /* the words that have met ALL; the index that meets ANY; the number that meet SOME */
};

static bool meets(int relation, int sign)
{
    switch (relation) {
    case SHMEM_CMP_EQ:
        return sign == 0;
    case SHMEM_CMP_NE:
        return sign != 0;
    case SHMEM_CMP_GT:
        return sign > 0;
    case SHMEM_CMP_GE:
        return sign >= 0;
    case SHMEM_CMP_LT:
        return sign < 0;
    default:
        return sign <= 0;
    }
}

static bool is_excluded(const struct query *query, size_t i)
{
    return query->excluded && query->excluded[i];
}

static bool word_meets(const struct query *query, size_t i)
{
    return meets(query->relation,
                 query->compare((const char *)query->words + i * query->size,
                                (const char *)query->values + query->has_many_values * i * query->size));
}

/* Every word that meets the condition must be found sooner or later, so each search begins at a random one. */
static bool any_meets(struct query *query)
{
    static _Thread_local uint64_t random;
    random = random * 6364136223846793005U + 1442695040888963407U;
    for (size_t step = 0, i = (random >> 33) % query->count; step < query->count; step++) {
        i = i + 1 < query->count ? i + 1 : 0;
        if (!is_excluded(query, i) && word_meets(query, i)) {
            query->result = i;
            return true;
        }
    }
    return false;
}

static int is_met(void *data)
{
    struct query *query = data;
    if (query->kind == ANY)
        return any_meets(query);
    if (query->kind == ALL) {
        while (query->result < query->count && (is_excluded(query, query->result) || word_meets(query, query->result)))
            query->result++;
        return query->result == query->count;
    }
    for (size_t i = 0; i < query->count; i++)
        if (!is_excluded(query, i) && word_meets(query, i))
            query->indices[query->result++] = i;
    return query->result > 0;
}

static void check_words(const char *call, const void *words, size_t size, int relation)
{
    if (unlikely(!near_address(words, size, runtime.info.rank)))
        place_of(call, words, size, runtime.info.rank, READS);
    if (unlikely(relation < SHMEM_CMP_EQ || relation > SHMEM_CMP_LE)) {
        enter(call);
        die("%d is none of the SHMEM_CMP constants", relation);
    }
}

/* Returns what the call does: for ALL whether it holds, and otherwise the query's result. */
static size_t run(const char *call, bool waits, struct query *query)
{
    size_t first = 0;
    while (first < query->count && is_excluded(query, first))
        first++;
    query->result = query->kind == ANY ? SIZE_MAX : 0;
    if (first == query->count)
        return query->kind == ALL ? true : query->result;
    check_words(call, query->words, bytes_of(query->count, query->size), query->relation);
    bool holds = waits || is_met(query);
    if (waits) {
        wait_for(call, is_met, query);
    } else if (!holds) {
        give_way(call);
        holds = is_met(query);
    }
    return query->kind == ALL ? holds : query->result;
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses
#define RUN(name, T, waits, kind, words, count, excluded, values, has_many_values, indices) \
    run(CALL, waits, &(struct query){kind, compare_##name, sizeof(T), words, count, excluded, cmp, values, \
                                     has_many_values, indices, 0})

#define DEFINE_VECTORS(name, T, form, V, values, many) \
    DEFINE(void, name##_wait_until_all##form, (T *ivars, size_t nelems, const int *status, int cmp, V cmp_value)) \
    { \
        RUN(name, T, true, ALL, ivars, nelems, status, values, many, NULL); \
    } \
    DEFINE(int, name##_test_all##form, (T *ivars, size_t nelems, const int *status, int cmp, V cmp_value)) \
    { \
        return (int)RUN(name, T, false, ALL, ivars, nelems, status, values, many, NULL); \
    } \
    DEFINE_SEARCHES(name, T, _wait_until, true, form, V, values, many) \
    DEFINE_SEARCHES(name, T, _test, false, form, V, values, many)

#define DEFINE_SEARCHES(name, T, verb, waits, form, V, values, many) \
    DEFINE(size_t, name##verb##_any##form, (T *ivars, size_t nelems, const int *status, int cmp, V cmp_value)) \
    { \
        return RUN(name, T, waits, ANY, ivars, nelems, status, values, many, NULL); \
    } \
    DEFINE(size_t, name##verb##_some##form, \
           (T *ivars, size_t nelems, size_t *indices, const int *status, int cmp, V cmp_value)) \
    { \
        return RUN(name, T, waits, SOME, ivars, nelems, status, values, many, indices); \
    }

#define DEFINE_WAITS(name, T, a) \
    static int compare_##name(const void *word, const void *value) \
    { \
        T now = __atomic_load_n((const T *)word, __ATOMIC_ACQUIRE); \
        return (now > *(const T *)value) - (now < *(const T *)value); \
    } \
    DEFINE(void, name##_wait_until, (T *ivar, int cmp, T cmp_value)) \
    { \
        RUN(name, T, true, ALL, ivar, 1, NULL, &cmp_value, false, NULL); \
    } \
    DEFINE(int, name##_test, (T *ivar, int cmp, T cmp_value)) \
    { \
        return (int)RUN(name, T, false, ALL, ivar, 1, NULL, &cmp_value, false, NULL); \
    } \
    DEFINE_VECTORS(name, T, , T, &cmp_value, false) \
    DEFINE_VECTORS(name, T, _vector, const T *, cmp_value, true)

BTLSHMEM_WAIT(DEFINE_WAITS, _)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

struct signal_wait {
    const uint64_t *word;
    int relation;
    uint64_t value, seen;
};

static int signal_has_come(void *data)
{
    struct signal_wait *wait = data;
    wait->seen = __atomic_load_n(wait->word, __ATOMIC_ACQUIRE);
    return meets(wait->relation, (wait->seen > wait->value) - (wait->seen < wait->value));
}

DEFINE(uint64_t, signal_wait_until, (uint64_t * sig_addr, int cmp, uint64_t cmp_value))
{
    struct signal_wait wait = {sig_addr, cmp, cmp_value, 0};
    check_words(CALL, sig_addr, sizeof *sig_addr, cmp);
    wait_for(CALL, signal_has_come, &wait);
    return wait.seen;
}

/* Programs poll with this call, so it serves the other PEs as a test does. */
DEFINE(uint64_t, signal_fetch, (const uint64_t *sig_addr))
{
    check_words(CALL, sig_addr, sizeof *sig_addr, SHMEM_CMP_EQ);
    give_way(CALL);
    return __atomic_load_n(sig_addr, __ATOMIC_ACQUIRE);
}

static const char *sign_of(int relation)
{
    static const char *const signs[] = {[SHMEM_CMP_EQ] = "==", [SHMEM_CMP_NE] = "!=", [SHMEM_CMP_GT] = ">",
                                        [SHMEM_CMP_GE] = ">=", [SHMEM_CMP_LT] = "<",  [SHMEM_CMP_LE] = "<="};
    return signs[relation];
}

/* A query knows its type only by its size and its comparison. */
static void print_number(FILE *stream, const struct query *query, const void *number)
{
    uint64_t bits = query->size == sizeof(uint16_t)   ? __atomic_load_n((const uint16_t *)number, __ATOMIC_RELAXED)
                    : query->size == sizeof(uint32_t) ? __atomic_load_n((const uint32_t *)number, __ATOMIC_RELAXED)
                                                      : __atomic_load_n((const uint64_t *)number, __ATOMIC_RELAXED);
    if (query->compare(number, &(uint64_t){0}) < 0)
        fprintf(stream, "-%" PRIu64, -bits & UINT64_MAX >> (64 - CHAR_BIT * query->size));
    else
        fprintf(stream, "%" PRIu64, bits);
}

/* Of many words it shows the first that falls short. */
static void explain_query(FILE *stream, const struct query *query)
{
    size_t i = 0;
    while (i + 1 < query->count && (is_excluded(query, i) || word_meets(query, i)))
        i++;
    const char *word = (const char *)query->words + i * query->size;
    if (query->count > 1)
        fprintf(stream, "    word %zu of the %zu at %p is ", i, query->count, query->words);
    else
        fprintf(stream, "    the word at %p is ", query->words);
    print_number(stream, query, word);
    fprintf(stream, ", and must be %s ", sign_of(query->relation));
    print_number(stream, query, (const char *)query->values + query->has_many_values * i * query->size);
    fputc('\n', stream);
}

bool wait_explain(FILE *stream)
{
    if (own_waiter && own_waiter->holds == is_met) {
        explain_query(stream, own_waiter->data);
    } else if (own_waiter && own_waiter->holds == signal_has_come) {
        const struct signal_wait *wait = own_waiter->data;
        fprintf(stream, "    the signal at %p is %" PRIu64 ", and must be %s %" PRIu64 "\n", (const void *)wait->word,
                wait->seen, sign_of(wait->relation), wait->value);
    }
    return own_waiter;
}
