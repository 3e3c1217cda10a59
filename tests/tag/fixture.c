#include "fixture.h"

enum { MARGIN = 16 };

size_t size_of(enum form form)
{
    size_t eager = me.attributes.max_eager;
    const size_t sizes[FORMS] = {0, 8, eager, eager + 77, 300 * KIB + 5, 100, eager};
    return sizes[form];
}

unsigned flags_of(enum form form)
{
    return form >= SYNC ? BTL_TAG_SYNC : 0;
}

bool is_eager(enum form form)
{
    return form < LARGE;
}

void start_send(struct transfer *send, btl_endpoint *to, uint64_t tag, size_t size, unsigned flags, uint64_t seed)
{
    *send = (struct transfer){.data = new_pattern(size, seed), .size = size};
    MUST(btl_tag_send(TAGGED, to, tag, send->data, size, flags, &send->done));
}

void start_form(struct transfer *send, btl_endpoint *to, uint64_t tag, enum form form)
{
    start_send(send, to, tag, size_of(form), flags_of(form), form);
}

void make_room(struct transfer *receive, size_t size)
{
    *receive = (struct transfer){.data = new_zeroed(size + MARGIN), .size = size};
}

void start_receive(struct transfer *receive, btl_endpoint *from, uint64_t tag, uint64_t mask, size_t size)
{
    make_room(receive, size);
    CHECK_EQ(btl_tag_receive(TAGGED, from, tag, mask, receive->data, size, &receive->info, 0, &receive->done), 0);
}

int end_transfer(struct transfer *transfer)
{
    int status = btl_wait(TAGGED, &transfer->done, -1);
    CHECK(btl_done(&transfer->done));
    free(transfer->data);
    return status;
}

void end_receive(struct transfer *receive, size_t size, uint64_t seed)
{
    size_t taken = size < receive->size ? size : receive->size;
    CHECK_EQ(btl_wait(TAGGED, &receive->done, -1), taken < size ? -EMSGSIZE : 0);
    CHECK_EQ(receive->info.size, size);
    CHECK_PATTERN(receive->data, taken, seed);
    CHECK(all_zero(receive->data + taken, receive->size + MARGIN - taken));
    free(receive->data);
}

struct btl_tag_info await_unexpected(btl_endpoint *from, uint64_t tag)
{
    struct btl_tag_info info;
    UNTIL(MUST(btl_tag_probe(TAGGED, from, tag, EXACT, &info, NULL)));
    return info;
}
