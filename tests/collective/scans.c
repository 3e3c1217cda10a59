/* Scans, and reductions by the caller's function. */
#include "support/joined.h"

enum { UNTOUCHED = -7 };

/* Runs `body` on teams of the job's last ranks, from one of them to all, in reverse order. */
static void on_teams_of_every_size(void (*body)(btl_team *team, size_t count, bool in_place))
{
    static const size_t counts[] = {0, 3, 7001};
    int members[MAX_RANKS];
    for (int i = 0; i < me.ranks; i++)
        members[i] = me.ranks - 1 - i;
    for (int size = me.ranks - me.rank; size <= me.ranks; size++) {
        btl_team *team;
        MUST(btl_team_create(us.job, members, size, &team));
        for (size_t i = 0; i < 2 * COUNT_OF(counts); i++)
            body(team, counts[i / 2], i % 2);
        MUST(btl_team_destroy(team));
    }
}

/* The ranks from `first` up to `end` of one element. Joining two such spans is associative, and shows any that are
 * swapped, missing or taken twice. The size is no power of two. */
struct span {
    int32_t first, end, element;
};

static void join_spans(void *result, const void *left, const void *right, size_t count, void *data)
{
    const struct span *a = left, *b = right;
    CHECK(data == &us);
    for (size_t i = 0; i < count; i++) {
        CHECK(a[i].end == b[i].first && a[i].element == b[i].element);
        ((struct span *)result)[i] = (struct span){a[i].first, b[i].end, a[i].element};
    }
}

static void scan_spans(btl_team *team, size_t count, bool in_place)
{
    int rank = btl_team_rank(team);
    for (enum btl_scan_kind kind = BTL_INCLUSIVE; kind <= BTL_EXCLUSIVE; kind++) {
        struct btl_reduction by = {sizeof(struct span), join_spans, &us};
        struct btl_completion done = {0};
        struct span *result = new_zeroed((2 * count + 1) * sizeof *result),
                    *source = in_place ? result : result + count;
        for (size_t i = 0; i < count; i++) {
            result[i] = (struct span){0, UNTOUCHED, (int32_t)i};
            source[i] = (struct span){rank, rank + 1, (int32_t)i};
        }
        MUST(btl_scan_by(team, source, result, count, &by, kind, &done));
        by = (struct btl_reduction){0};
        MUST(FINISH(&done));
        int end = kind == BTL_INCLUSIVE ? rank + 1 : rank > 0 ? rank : in_place ? 1 : UNTOUCHED;
        for (size_t i = 0; i < count; i++)
            CHECK(result[i].first == 0 && result[i].end == end && result[i].element == (int32_t)i);
        free(result);
    }
}

JOB_TEST(scans, keep_the_order_of_ranks, .ranks = 5)
{
    on_teams_of_every_size(scan_spans);
}

/* Each call differs from the one before in a single argument, so none may reuse what that one built. */
JOB_TEST(scans, take_the_types_and_operations_of_a_reduction, .ranks = 3)
{
    int64_t mine = me.rank + 2, result = UNTOUCHED;
    MUST(btl_scan(us.team, &mine, &result, 1, BTL_INT64, BTL_ADD, BTL_EXCLUSIVE, BTL_BLOCKING));
    CHECK_EQ(result, ((int[]){UNTOUCHED, 2, 5})[me.rank]);
    MUST(btl_scan(us.team, &mine, &result, 1, BTL_INT64, BTL_ADD, BTL_INCLUSIVE, BTL_BLOCKING));
    CHECK_EQ(result, ((int[]){2, 5, 9})[me.rank]);
    MUST(btl_scan(us.team, &mine, &result, 1, BTL_INT64, BTL_PRODUCT, BTL_INCLUSIVE, BTL_BLOCKING));
    CHECK_EQ(result, ((int[]){2, 6, 24})[me.rank]);
    float least = me.rank == 1 ? -0.5F : 1;
    MUST(btl_scan(us.team, &least, &least, 1, BTL_FLOAT, BTL_MIN, BTL_INCLUSIVE, BTL_BLOCKING));
    CHECK(least == (me.rank ? -0.5F : 1));
}

/* It needs more alignment than any of the library's types, and its size is no power of two. */
struct triple {
    long double parts[3];
};

static void add_triples(void *result, const void *left, const void *right, size_t count, void *data)
{
    const struct triple *a = left, *b = right;
    CHECK(data == &us && ((uintptr_t)result | (uintptr_t)left | (uintptr_t)right) % _Alignof(struct triple) == 0);
    for (size_t i = 0; i < count; i++)
        for (int part = 0; part < 3; part++)
            ((struct triple *)result)[i].parts[part] = a[i].parts[part] + b[i].parts[part];
}

static void reduce_triples(btl_team *team, size_t count, bool in_place)
{
    const struct btl_reduction by = {sizeof(struct triple), add_triples, &us};
    int rank = btl_team_rank(team), ranks = btl_team_size(team), root = ranks / 2, sum = ranks * (ranks + 1) / 2;
    for (int to_all = 0; to_all < 2; to_all++) {
        struct triple *result = new_zeroed((2 * count + 1) * sizeof *result),
                      *source = in_place ? result : result + count;
        for (size_t i = 0; i < count; i++)
            source[i] = (struct triple){{1, rank + 1, i}};
        MUST(to_all ? btl_allreduce_by(team, source, result, count, &by, BTL_BLOCKING)
                    : btl_reduce_by(team, source, result, count, &by, root, BTL_BLOCKING));
        for (size_t i = 0; i < count && (to_all || rank == root); i++)
            CHECK(result[i].parts[0] == ranks && result[i].parts[1] == sum && result[i].parts[2] == i * ranks);
        free(result);
    }
}

JOB_TEST(reductions_by, work_on_elements_of_any_size, .ranks = 5)
{
    on_teams_of_every_size(reduce_triples);
}

static void add_modulo(void *result, const void *left, const void *right, size_t count, void *modulus)
{
    for (size_t i = 0; i < count; i++)
        ((int *)result)[i] = (((const int *)left)[i] + ((const int *)right)[i]) % *(int *)modulus;
}

JOB_TEST(reductions_by, use_the_data_of_each_call, .ranks = 3)
{
    int moduli[] = {100, 7, 5}, mine = 4, result;
    struct btl_reduction by = {.element_size = sizeof mine, .combine = add_modulo};
    for (size_t i = 0; i < COUNT_OF(moduli); i++) {
        by.data = &moduli[i];
        MUST(btl_allreduce_by(us.team, &mine, &result, 1, &by, BTL_BLOCKING));
        CHECK_EQ(result, 12 % moduli[i]);
    }
}

JOB_TEST(unit_scans, bad_arguments_are_refused, .ranks = 1)
{
    int word = 0;
    const struct btl_reduction by = {sizeof word, add_modulo, &word};
    const struct btl_reduction *const bad[] = {NULL, &(struct btl_reduction){0, add_modulo, NULL},
                                               &(struct btl_reduction){4, NULL, NULL}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        CHECK_EQ(btl_reduce_by(us.team, &word, &word, 1, bad[i], 0, BTL_BLOCKING), -EINVAL);
        CHECK_EQ(btl_allreduce_by(us.team, &word, &word, 1, bad[i], BTL_BLOCKING), -EINVAL);
        CHECK_EQ(btl_scan_by(us.team, &word, &word, 1, bad[i], BTL_INCLUSIVE, BTL_BLOCKING), -EINVAL);
    }
    CHECK_EQ(btl_allreduce_by(us.team, &word, &word, SIZE_MAX / 2, &by, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_reduce_by(us.team, &word, &word, 1, &by, 1, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_scan_by(us.team, &word, &word, 1, &by, BTL_EXCLUSIVE + 1, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_scan(us.team, &word, &word, 1, BTL_INT32, BTL_SWAP, BTL_INCLUSIVE, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_scan(us.team, &word, &word, 1, BTL_FLOAT, BTL_XOR, BTL_INCLUSIVE, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_scan(us.team, NULL, &word, 1, BTL_INT32, BTL_ADD, BTL_INCLUSIVE, BTL_BLOCKING), -EINVAL);
}
