/* Derived datatypes at each end of an access. The model packs and unpacks with MPI's own calls. */
#include "win.h"
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* Every layout holds ELEMENTS elements, and lies within REACH bytes on either side of its buffer's address. */
enum { ELEMENTS = 600, REACH = 3 * ELEMENTS * 16 + 256, ROOM = 2 * REACH };
enum shape { PLAIN, STRIDED, BACKWARDS, NEGATIVE_EXTENT, NEGATIVE_BOUND, SCATTERED, SUBARRAY, SHAPES };
enum call { PUT, GET, ACCUMULATE, GET_ACCUMULATE, CALLS };

struct layout {
    MPI_Datatype type;
    int count;
};

static struct layout layout_of(enum shape shape, MPI_Datatype element)
{
    struct layout layout = {.count = 1};
    MPI_Aint extent;
    MPI_Type_get_extent(element, &(MPI_Aint){0}, &extent);
    switch (shape) {
    case PLAIN:
        return (struct layout){element, ELEMENTS};
    case STRIDED:
        MPI_Type_vector(ELEMENTS / 3, 3, 5, element, &layout.type);
        break;
    case BACKWARDS:
        MPI_Type_vector(ELEMENTS / 2, 2, -3, element, &layout.type);
        break;
    case NEGATIVE_EXTENT:
        MPI_Type_create_resized(element, 0, -extent, &layout.type);
        layout.count = ELEMENTS;
        break;
    case NEGATIVE_BOUND:
        MPI_Type_create_hindexed_block(1, 4, (MPI_Aint[]){-7 * extent}, element, &layout.type);
        layout.count = ELEMENTS / 4;
        break;
    case SCATTERED:
        MPI_Type_indexed(4, (int[]){2, 0, 1, 3}, (int[]){4, 1, -6, -2}, element, &layout.type);
        layout.count = ELEMENTS / 6;
        break;
    default:
        MPI_Type_create_subarray(2, (int[]){32, 40}, (int[]){20, 30}, (int[]){5, 7}, MPI_ORDER_C, element,
                                 &layout.type);
    }
    MPI_Type_commit(&layout.type);
    return layout;
}

static void transfer(const char *from, struct layout source, char *to, struct layout sink)
{
    static char packed[ELEMENTS * 16];
    MPI_Pack(from + REACH, source.count, source.type, packed, sizeof packed, &(int){0}, self.comm);
    MPI_Unpack(packed, sizeof packed, &(int){0}, to + REACH, sink.count, sink.type, self.comm);
}

struct trial {
    enum call call;
    MPI_Datatype element;
    MPI_Op op;
    struct layout origin, result, target;
};

static void model(const struct trial *trial, const char *origin, char *result, char *target)
{
    static _Alignas(16) char operands[ROOM], values[ROOM];
    struct layout plain = layout_of(PLAIN, trial->element);
    if (trial->call == GET || trial->call == GET_ACCUMULATE)
        transfer(target, trial->target, result, trial->result);
    if (trial->call == PUT)
        transfer(origin, trial->origin, target, trial->target);
    if (trial->call < ACCUMULATE)
        return;
    transfer(origin, trial->origin, operands, plain);
    transfer(target, trial->target, values, plain);
    MPI_Reduce_local(operands + REACH, values + REACH, ELEMENTS, trial->element, trial->op);
    transfer(values, plain, target, trial->target);
}

/* The types are freed while the access is under way. */
static void post(const struct window *window, struct trial *trial, const char *from, char *to, size_t slot)
{
    int rank = window->ring.right;
    MPI_Aint place = window->starts[rank] + (MPI_Aint)slot + REACH;
    struct layout origin = trial->origin, result = trial->result, target = trial->target;
    from += slot + REACH, to += slot + REACH;
    if (trial->call == PUT)
        MPI_Put(from, origin.count, origin.type, rank, place, target.count, target.type, window->win);
    else if (trial->call == GET)
        MPI_Get(to, result.count, result.type, rank, place, target.count, target.type, window->win);
    else if (trial->call == ACCUMULATE)
        MPI_Accumulate(from, origin.count, origin.type, rank, place, target.count, target.type, trial->op, window->win);
    else
        MPI_Get_accumulate(from, origin.count, origin.type, to, result.count, result.type, rank, place, target.count,
                           target.type, trial->op, window->win);
    MPI_Datatype *used[] = {&origin.type, &result.type, &target.type};
    for (int i = 0; i < LENGTH(used); i++)
        if (*used[i] != trial->element)
            MPI_Type_free(used[i]);
}

/* One epoch takes each shape of the origin's to one shape of the target's. */
static void try_shapes(const struct window *window, const char *bytes, enum call call, enum shape target, int variant)
{
    const struct {
        MPI_Datatype element;
        MPI_Op op;
    } kinds[] = {{MPI_INT, MPI_SUM},
                 {MPI_SHORT, MPI_LXOR},
                 {MPI_SHORT_INT, MPI_MAXLOC},
                 {MPI_LONG_INT, MPI_MINLOC},
                 {MPI_LONG, MPI_SUM}};
    static char result[SHAPES * ROOM], expected_result[SHAPES * ROOM], expected[SHAPES * ROOM];
    struct trial trials[SHAPES];
    memcpy(window->memory, bytes + 1, sizeof expected);
    memcpy(expected, bytes + 1, sizeof expected);
    memcpy(result, bytes + 2, sizeof result);
    memcpy(expected_result, bytes + 2, sizeof result);
    for (size_t i = 0; i < SHAPES; i++) {
        MPI_Datatype element = kinds[(variant + i) % LENGTH(kinds)].element;
        trials[i] = (struct trial){call,
                                   element,
                                   kinds[(variant + i) % LENGTH(kinds)].op,
                                   layout_of(i, element),
                                   layout_of((i + variant) % SHAPES, element),
                                   layout_of(target, element)};
        model(&trials[i], bytes + i * ROOM, expected_result + i * ROOM, expected + i * ROOM);
    }
    epoch_begin(window, variant % EPOCHS);
    for (size_t i = 0; i < SHAPES; i++)
        post(window, &trials[i], bytes, result, i * ROOM);
    epoch_end(window, variant % EPOCHS);
    for (size_t i = 0; i < SHAPES; i++) {
        bool has_stored = memcmp(window->memory + i * ROOM, expected + i * ROOM, ROOM) == 0;
        REQUIRE(has_stored && memcmp(result + i * ROOM, expected_result + i * ROOM, ROOM) == 0,
                "call %d %s wrongly, with shapes %zu and %d in variant %d", call, has_stored ? "fetched" : "stored", i,
                target, variant);
    }
}

static void try_each_shape(const struct window *window)
{
    char *bytes = filled(window->size + 2, 1);
    for (int i = 0; i < 3 * CALLS * SHAPES; i++)
        try_shapes(window, bytes, i / SHAPES % CALLS, i % SHAPES, i + i / (CALLS * SHAPES) + (int)window->flavor);
    free(bytes);
}

void test_win_layouts(void)
{
    on_each_flavor(world, SHAPES * ROOM, try_each_shape);
}

static long peak_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

enum { LONG_COUNT = 9000, ROW = 100, ROW_STRIDE = 150 };

struct pair {
    double value;
    int index, gap;
};

/* Pairs and rows, each more than an origin applies under one hold of the target's lock. */
static void accumulate_long_arrays(const struct window *window)
{
    const struct ring *ring = &window->ring;
    struct pair *own = (struct pair *)window->memory, *pairs = allocate(LONG_COUNT * sizeof *pairs);
    long *longs = longs_of(window), *addends = (long *)pairs;
    MPI_Aint start = window->starts[ring->right];
    MPI_Datatype rows;
    for (int i = 0; i < LONG_COUNT; i++)
        own[i] = (struct pair){i % 3, 5, -1}, pairs[i] = (struct pair){1, i % 11, -2};
    epoch_begin(window, BY_FENCE);
    MPI_Accumulate(pairs, LONG_COUNT - 1, MPI_DOUBLE_INT, ring->right, start, LONG_COUNT - 1, MPI_DOUBLE_INT,
                   MPI_MAXLOC, window->win);
    epoch_end(window, BY_FENCE);
    for (int i = 0; i < LONG_COUNT; i++) {
        bool loses = i < LONG_COUNT - 1 && (i % 3 == 0 || (i % 3 == 1 && i % 11 < 5));
        REQUIRE(own[i].value == (loses ? 1 : i % 3) && own[i].index == (loses ? i % 11 : 5) && own[i].gap == -1,
                "pair %d is %g, %d and %d", i, own[i].value, own[i].index, own[i].gap);
    }

    enum { LONGS = 2 * LONG_COUNT, ROWS = LONGS / ROW_STRIDE };
    MPI_Type_vector(ROWS, ROW, ROW_STRIDE, MPI_LONG, &rows);
    MPI_Type_commit(&rows);
    for (int i = 0; i < LONGS; i++)
        longs[i] = 1, addends[i] = i;
    epoch_begin(window, BY_FENCE);
    MPI_Accumulate(addends, ROWS * ROW, MPI_LONG, ring->right, start, 1, rows, MPI_SUM, window->win);
    epoch_end(window, BY_FENCE);
    for (int i = 0; i < LONGS; i++)
        REQUIRE(longs[i] == 1 + (i % ROW_STRIDE < ROW ? i / ROW_STRIDE * ROW + i % ROW_STRIDE : 0), "long %d is %ld", i,
                longs[i]);
    MPI_Type_free(&rows);
    free(pairs);
}

/* A packed copy of the data would take 64 MiB. */
void test_win_bounded(void)
{
    enum {
        BLOCKS = 1 << 19,
        BLOCK = 16,
        STRIDE = BLOCK + 1,
        SIZE = BLOCKS * STRIDE * sizeof(long),
        MOST_KIB = 40 << 10
    };
    struct window window = window_open(world, CREATED, SIZE);
    long *own = longs_of(&window), *buffer = allocate(SIZE);
    MPI_Datatype type;
    MPI_Type_vector(BLOCKS, BLOCK, STRIDE, MPI_LONG, &type);
    MPI_Type_commit(&type);
    for (int i = 0; i < BLOCKS * STRIDE; i++)
        own[i] = -1, buffer[i] = i;
    long before = peak_kib();
    MPI_Win_fence(0, window.win);
    MPI_Put(buffer, 1, type, world.right, 0, 1, type, window.win);
    MPI_Win_fence(0, window.win);
    MPI_Accumulate(buffer, 1, type, world.right, 0, 1, type, MPI_SUM, window.win);
    MPI_Win_fence(0, window.win);
    MPI_Get(buffer, 1, type, world.right, 0, 1, type, window.win);
    MPI_Win_fence(0, window.win);
    REQUIRE(peak_kib() - before < MOST_KIB, "the accesses took %ld KiB", peak_kib() - before);
    for (int i = 0; i < BLOCKS * STRIDE; i++)
        REQUIRE(i % STRIDE < BLOCK ? own[i] == 2L * i && buffer[i] == 2L * i : own[i] == -1 && buffer[i] == i,
                "element %d is %ld, and came back as %ld", i, own[i], buffer[i]);
    MPI_Type_free(&type);
    window_close(&window);
    free(buffer);
}

void test_win_long_arrays(void)
{
    on_each_flavor(world, LONG_COUNT * sizeof(struct pair), accumulate_long_arrays);
}
