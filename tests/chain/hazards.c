/* A chain with so many sends that it indexes what they read. */
#include "support/chains.h"

enum { SENDS = 24, SLICE = 160 << 10, SPAN = 8 * SLICE };

struct slice {
    size_t start, size;
};

/* The first is long and starts lowest, so that it reaches past many that start after it. */
static struct slice slice_at(uint64_t index)
{
    uint64_t random = index;
    return index ? (struct slice){1 + splitmix64(&random) % (SPAN / 2), SLICE} : (struct slice){0, SPAN};
}

static void add_increment(btl_chain *chain, char *byte)
{
    static const char one = 1;
    MUST(btl_chain_calc(chain, &(struct btl_calc){BTL_ADD, BTL_INT8, 1, byte, byte, &one}));
}

/* The receiver takes one slice at a time, the longest last, and only after the sender has had its chance to write. */
static void receive_slices(const char *expected)
{
    char *buffer = new_zeroed(SPAN);
    for (int i = SENDS - 1; i >= 0; i--) {
        struct slice slice = slice_at(i);
        btl_chain *chain = new_transfer(1, 0, buffer, slice.size);
        barrier();
        MUST(run_chain(chain));
        CHECK_THAT(memcmp(buffer, expected + slice.start, slice.size) == 0, "slice %d was overwritten", i);
        MUST(btl_chain_destroy(chain));
    }
    free(buffer);
}

/* The byte just past the slices is written at once, and the one at `place` only when nothing reads it any more. */
static void send_slices(char *memory, size_t place)
{
    struct btl_completion done = {0};
    btl_chain *chain = new_chain(1);
    char outside = memory[SPAN], inside = memory[place];
    for (int i = SENDS - 1; i >= 0; i--)
        MUST(btl_chain_send(chain, 1, ONE_PIECE(memory + slice_at(i).start, slice_at(i).size)));
    add_increment(chain, memory + SPAN);
    add_increment(chain, memory + place);
    MUST(btl_chain_start(chain, &done));
    CHECK_EQ(memory[SPAN], (char)(outside + 1));
    for (int i = 0; i < SENDS; i++) {
        step(me.context);
        CHECK_EQ(memory[place], inside);
        barrier();
    }
    MUST(FINISH(&done));
    CHECK_EQ(memory[place], (char)(inside + 1));
    MUST(btl_chain_destroy(chain));
}

JOB_TEST(chain_hazards, a_calc_waits_for_just_the_sends_that_read_its_result, .ranks = 2, .params = NO_LEASES)
{
    const size_t places[] = {0, slice_at(5).start, SPAN - 1};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char *memory = new_pattern(SPAN + 1, i);
        if (me.rank == 0)
            send_slices(memory, places[i]);
        else
            receive_slices(memory);
        free(memory);
    }
}
