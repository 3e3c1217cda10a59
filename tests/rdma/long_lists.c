/* Lists of pages, which the local link moves in batches, and the get with notification. */
#include "support/harness.h"
#include <stdlib.h>
#include <string.h>

enum { TAG = 1, PIECES = 300, PAGE = 4 << 10, SPAN = 8 << 20 };

static struct btl_piece pieces[PIECES];
static atomic_int notices;

/* Most pieces are pages. Among them are empty and tiny ones, and some that do not fit a batch. */
static void cut_up(unsigned char *local, uint64_t address, uint64_t seed)
{
    size_t at = 0;
    for (size_t i = 0; i < PIECES; i++) {
        const size_t sizes[] = {0, 1, 2 * KIB, 5 * PAGE + 3, PAGE, PAGE, PAGE, PAGE};
        size_t size = i % 100 == 50 ? MIB - 1 + i / 100 : sizes[splitmix64(&seed) % COUNT_OF(sizes)];
        pieces[PIECES - 1 - i] = (struct btl_piece){local + at, address + at, size};
        at += size + splitmix64(&seed) % 3;
    }
    CHECK(at <= SPAN);
}

static void check_pieces_alone(const unsigned char *landed, const unsigned char *origin, uint64_t seed)
{
    unsigned char *whole = new_pattern(SPAN, seed), *expected = new_zeroed(SPAN);
    for (size_t i = 0; i < PIECES; i++) {
        ptrdiff_t at = (unsigned char *)pieces[i].local - origin;
        memcpy(expected + at, whole + at, pieces[i].size);
    }
    CHECK_EQ(memcmp(landed, expected, SPAN), 0);
    free(whole);
    free(expected);
}

RANKS_TEST(long_lists, move_each_piece_and_nothing_between, .ranks = 2)
{
    struct exposed exposed = expose(SPAN, BTL_READ | BTL_WRITE, HEAP_MEMORY);
    unsigned char *local = new_pattern(SPAN, 1);
    cut_up(local, exposed.next->address, 17);
    RETRY(btl_putv(me.context, me.next, pieces, PIECES, exposed.next->key, 0, NULL));
    MUST(btl_flush(me.context, NULL));
    barrier();
    check_pieces_alone(exposed.memory, local, 1);
    fill_pattern(exposed.memory, SPAN, 2);
    memset(local, 0, SPAN);
    barrier();
    RETRY(btl_getv(me.context, me.next, pieces, PIECES, exposed.next->key, 0, NULL));
    MUST(btl_flush(me.context, NULL));
    check_pieces_alone(local, local, 2);
    withdraw(&exposed);
    free(local);
}

static int get_pages(unsigned char *local, const struct remote *far)
{
    struct btl_completion done = {0};
    for (size_t i = 0; i < PIECES; i++)
        pieces[i] = (struct btl_piece){local + i * PAGE, far->address + i * PAGE, PAGE};
    RETRY(btl_get_notify(me.context, me.next, pieces, PIECES, far->key, TAG, UINT64_MAX - 1, 0, &done));
    return btl_wait(me.context, &done, -1);
}

static void overwrite(const struct btl_message *message, void *memory)
{
    CHECK(message->size == 8 && *(const uint64_t *)message->data == UINT64_MAX - 1);
    memset(memory, 0, (size_t)PIECES * PAGE);
    notices++;
}

RANKS_TEST(long_lists, the_owner_may_change_what_a_get_has_notified, .ranks = 2)
{
    for (int round = 0; round < 3; round++) {
        unsigned char *local = new_zeroed(SPAN);
        struct exposed exposed =
            expose(SPAN, BTL_READ | (round == 2 ? BTL_REVOCABLE : 0), round == 1 ? ALLOCATED_MEMORY : HEAP_MEMORY);
        fill_pattern(exposed.memory, SPAN, 3);
        MUST(btl_set_handler(me.module, TAG, overwrite, exposed.memory));
        barrier();
        MUST(get_pages(local, exposed.next));
        CHECK_PATTERN(local, (size_t)PIECES * PAGE, 3);
        UNTIL(notices == round + 1);
        withdraw(&exposed);
        free(local);
    }
    MUST(btl_set_handler(me.module, TAG, count_message, &notices));
    barrier();
    RETRY(btl_get_notify(me.context, me.next, NULL, 0, NULL, TAG, 0, 0, NULL));
    UNTIL(notices == 4);
    REFUSED(btl_get_notify(me.context, me.next, NULL, 0, NULL, TAG, 0, BTL_NOW, NULL), -EINVAL, "BTL_NOW");
    REFUSED(btl_get_notify(me.context, me.next, NULL, 0, NULL, BTL_TAGS, 0, 0, NULL), -EINVAL, "tag");
    REFUSED(btl_get_notify(me.context, me.next, NULL, 1, NULL, TAG, 0, 0, NULL), -EINVAL, "pieces");
}

RANKS_TEST(long_lists, a_get_that_fails_notifies_nobody, .ranks = 2)
{
    unsigned char *local = new_zeroed(SPAN);
    struct exposed exposed = expose(SPAN, BTL_READ | (link_is("local") ? 0 : BTL_REVOCABLE), HEAP_MEMORY);
    struct remote far = *exposed.next;
    MUST(btl_set_handler(me.module, TAG, count_message, &notices));
    withdraw(&exposed);
    barrier();
    REFUSED(get_pages(local, &far), -EACCES, "");
    CHECK(all_zero(local, SPAN));
    MUST(btl_flush(me.context, NULL));
    barrier();
    CHECK_EQ(notices, 0);
    free(local);
}
