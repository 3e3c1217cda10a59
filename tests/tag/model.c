/* Random sends, receives, probes and cancellations, against a model that goes through two plain lists. Both ranks draw
 * the same steps. Rank 1 sends, and rank 0 receives. */
#include "fixture.h"

enum { STEPS = 500, TAGS = 8, NONE = -1 };

static struct event {
    enum { OTHER, SEND, RECEIVE } kind;
    uint64_t tag, mask;
    size_t size;
    int match; /* the event on the other side */
    struct transfer transfer;
} events[STEPS];

/* The earliest event of a kind that is unmatched and goes with event `index`. */
static int find(int index, unsigned kind)
{
    for (int i = 0; i < index; i++)
        if (events[i].kind == kind && events[i].match == NONE &&
            !((events[i].tag ^ events[index].tag) & events[i].mask & events[index].mask))
            return i;
    return NONE;
}

static void pair(int index, unsigned kind)
{
    if ((events[index].match = find(index, kind)) != NONE)
        events[events[index].match].match = index;
}

/* Afterwards all that was sent has arrived. */
static void catch_up(void)
{
    MUST(btl_flush(TAGGED, NULL));
    barrier();
}

static void probe(int index, btl_endpoint *source)
{
    struct btl_tag_info info;
    int found = find(index, SEND);
    CHECK_EQ(btl_tag_probe(TAGGED, source, events[index].tag, events[index].mask, &info, NULL), found != NONE);
    CHECK(found == NONE || (info.tag == events[found].tag && info.size == events[found].size));
}

static void cancel(struct event *event)
{
    if (me.rank == 0)
        CHECK_EQ(btl_tag_cancel(TAGGED, &event->transfer.done), event->match == NONE);
    if (me.rank == 0 && event->match == NONE)
        CHECK_EQ(END(&event->transfer), -ECANCELED);
    event->kind = event->match == NONE ? OTHER : RECEIVE;
}

static void take_step(int index, uint64_t *random)
{
    static const uint64_t masks[] = {EXACT, EXACT, EXACT, EXACT, 6, 1, 0};
    static const unsigned flags[] = {0, 0, BTL_LOCAL, BTL_TAG_AT_ONCE, BTL_TAG_SYNC};
    struct event *event = &events[index];
    uint64_t choice = splitmix64(random) % 20, number = splitmix64(random), mask = masks[number % COUNT_OF(masks)];
    btl_endpoint *source = number & 1 << 20 ? me.next : NULL;
    size_t size = splitmix64(random) % (size_of(number % 3 ? IN_PARTS : LARGE) + 1);
    /* Sends and receives take turns to be ahead. */
    bool sends = choice < (index / 60 % 2 ? 4 : 14);
    *event = (struct event){OTHER, splitmix64(random) % TAGS, sends ? EXACT : mask, size, .match = NONE};
    if (choice < 18) {
        event->kind = sends ? SEND : RECEIVE;
        pair(index, sends ? RECEIVE : SEND);
        if (sends && me.rank == 1)
            start_send(&event->transfer, me.next, event->tag, size, flags[number % COUNT_OF(flags)], index);
        else if (!sends && me.rank == 0)
            start_receive(&event->transfer, source, event->tag, mask, size);
        return;
    }
    catch_up();
    struct event *recent = &events[index - (int)(number % 8 % (index + 1U))];
    if (choice == 18 && recent->kind == RECEIVE)
        cancel(recent);
    else if (me.rank == 0)
        probe(index, source);
    barrier();
}

RANKS_TEST(tag_model, agrees_on_a_random_run, .ranks = 2)
{
    uint64_t random = 18;
    for (int i = 0; i < STEPS; i++)
        take_step(i, &random);
    catch_up();
    for (struct event *event = events; event < events + STEPS; event++)
        if (event->kind == RECEIVE)
            cancel(event);
    for (int i = 0; i < STEPS && me.rank == 0; i++) {
        struct event *event = &events[i];
        if (event->kind == RECEIVE) {
            END_RECEIVE(&event->transfer, events[event->match].size, event->match);
            CHECK_EQ(event->transfer.info.tag, events[event->match].tag);
        } else if (event->kind == SEND && event->match == NONE) {
            start_receive(&event->transfer, NULL, 0, 0, event->size);
            END_RECEIVE(&event->transfer, event->size, i);
        }
    }
    for (int i = 0; i < STEPS && me.rank == 1; i++)
        if (events[i].kind == SEND)
            MUST(END(&events[i].transfer));
}
