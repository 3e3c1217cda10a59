/* Once a completion has finished, its buffers are the program's: nothing writes to them, and no peer takes their later
 * contents for the message. */
#include "support/harness.h"
#include <stdlib.h>
#include <string.h>

enum { SIZE = 4 << 20, TAG = 3, LATER = 0xee };

static void meet(void)
{
    char word = 0;
    btl_context *tagged = btl_tag_context(me.module);
    MUST(btl_tag_send(tagged, me.next, 0, &word, 1, 0, NULL));
    MUST(btl_tag_receive(tagged, me.next, 0, BTL_TAG_EXACT, &word, 1, NULL, 0, NULL));
    barrier();
}

static void check_untouched(const unsigned char *buffer, size_t size)
{
    for (size_t i = 0; i < size; i += 512)
        CHECK_THAT(buffer[i] == LATER, "byte %zu was written after its completion had finished", i);
}

/* The mark is set from the end, which is where a sender that shared the copy would still be writing. */
static void reuse(unsigned char *buffer, size_t size)
{
    for (size_t i = size; i > 0; i -= 512)
        buffer[i - 512] = LATER;
}

RANKS_TEST(given_back, a_cancelled_receive_is_not_written_to, .seconds = 60)
{
    unsigned char *buffer = new_pattern(SIZE, 1);
    meet();
    for (int trial = 1; trial <= (link_is("local") ? 40 : 4); trial++) {
        struct btl_completion done = {0};
        if (me.rank == 0) {
            int status = btl_tag_send(me.context, me.next, trial, buffer, SIZE, 0, NULL);
            CHECK_THAT(status == 0 || status == -ECANCELED, "%s", btl_last_error());
        } else {
            UNTIL(MUST(btl_tag_probe(me.context, me.next, trial, BTL_TAG_EXACT, NULL, NULL)));
            MUST(btl_tag_receive(me.context, me.next, trial, BTL_TAG_EXACT, buffer, SIZE, NULL, 0, &done));
            for (int turns = trial % 3; turns > 0; turns--)
                MUST(btl_progress(me.context));
            MUST(btl_cancel(me.context, &done));
            UNTIL(btl_done(&done));
            reuse(buffer, SIZE);
        }
        barrier();
        if (me.rank == 1)
            check_untouched(buffer, SIZE);
    }
    free(buffer);
}

/* Two sends of one buffer share a registration, whose key must die with the one that is cancelled. */
RANKS_TEST(given_back, a_cancelled_send_fails_its_receive_and_spares_its_twin, .params = "cache=on")
{
    struct btl_completion cancelled = {0}, twin = {0};
    if (link_is_shimmed())
        SKIP("the shim takes the use of a dead key for a breach");
    unsigned char *buffer = new_pattern(SIZE, 1);
    meet();
    if (me.rank == 0) {
        MUST(btl_tag_send(me.context, me.next, 1, buffer, SIZE, 0, &cancelled));
        MUST(btl_tag_send(me.context, me.next, 2, buffer, SIZE / 2, 0, &twin));
    } else {
        UNTIL(MUST(btl_tag_probe(me.context, me.next, 2, BTL_TAG_EXACT, NULL, NULL)));
    }
    barrier();
    if (me.rank == 0) {
        MUST(btl_cancel(me.context, &cancelled));
        CHECK_EQ(btl_wait(me.context, &cancelled, -1), -ECANCELED);
        memset(buffer + SIZE / 2, LATER, SIZE / 2);
    }
    barrier();
    if (me.rank == 0) {
        MUST(btl_wait(me.context, &twin, -1));
    } else {
        /* The receiver may come for the bytes before it has heard of the cancel. */
        int status = btl_tag_receive(me.context, me.next, 1, BTL_TAG_EXACT, buffer, SIZE, NULL, 0, NULL);
        CHECK_THAT(status == -ECANCELED || status == -EACCES, "the receive gave %d", status);
        memset(buffer, 0, SIZE);
        MUST(btl_tag_receive(me.context, me.next, 2, BTL_TAG_EXACT, buffer, SIZE, NULL, 0, NULL));
        CHECK_PATTERN(buffer, SIZE / 2, 1);
    }
    barrier();
    free(buffer);
}

static void check_first_pattern(const struct btl_message *message, void *count)
{
    CHECK_PATTERN(message->data, message->size, 1);
    ++*(int *)count;
}

/* The receiver is stopped, so the fragments are still queued when they are cancelled. */
RANKS_TEST(given_back, a_cancelled_fragment_may_be_changed, .params = "credits=1")
{
    enum { SENDS = 8, BYTES = 3000 };
    struct btl_fragment *fragments[SENDS];
    struct btl_completion sent = {0};
    int count = 0;
    MUST(btl_set_handler(me.module, TAG, check_first_pattern, &count));
    meet();
    if (me.rank == 0) {
        stop_rank(1);
        for (int i = 0; i < SENDS; i++) {
            MUST(btl_fragment_alloc(me.context, &fragments[i]));
            fill_pattern(fragments[i]->data, BYTES, 1);
            MUST(btl_fragment_send(me.context, me.next, TAG, fragments[i], BYTES, 0, &sent));
        }
        MUST(btl_cancel(me.context, &sent));
        UNTIL(btl_done(&sent));
        for (int i = 0; i < SENDS; i++) {
            memset(fragments[i]->data, LATER, BYTES);
            MUST(btl_fragment_free(fragments[i]));
        }
        resume_rank(1);
    }
    UNTIL(me.rank == 0 || count == SENDS);
}
