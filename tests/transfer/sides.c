#include "sides.h"

static char *enter(struct side *side, size_t offset, size_t size)
{
    CHECK_THAT(!side->has_ended, "a packer ran after its completion had finished");
    CHECK_THAT(!atomic_exchange(&side->is_in_use, true), "a packer ran twice at once");
    CHECK_EQ(offset, side->seen);
    CHECK(size <= side->packer.length - offset);
    size_t stop = side->stop_every ? (offset + size) / side->stop_every : 0;
    if (stop && stop > offset / side->stop_every && stop <= side->stops) {
        GATE->reached++;
        QUIETLY_UNTIL(GATE->opened >= stop);
    }
    return side->transfer.data + offset;
}

static void leave(struct side *side, size_t size)
{
    side->seen += size;
    side->is_in_use = false;
}

static void pack(struct btl_packer *packer, size_t offset, void *to, size_t size)
{
    memcpy(to, enter((struct side *)packer, offset, size), size);
    leave((struct side *)packer, size);
}

static void unpack(struct btl_packer *packer, size_t offset, const void *from, size_t size)
{
    memcpy(enter((struct side *)packer, offset, size), from, size);
    leave((struct side *)packer, size);
}

/* Returns the number of pieces. Those of a list end at odd places, and one is empty. */
static size_t cut(const struct side *side, struct iovec pieces[3])
{
    size_t size = side->transfer.size, first = side->shape == LIST ? size / 3 : size;
    pieces[0] = (struct iovec){side->transfer.data, first};
    pieces[1] = (struct iovec){NULL, 0};
    pieces[2] = (struct iovec){side->transfer.data + first, size - first};
    return side->shape == LIST ? 3 : 1;
}

void side_send(struct side *side, btl_endpoint *to, uint64_t tag, size_t size, unsigned flags)
{
    struct transfer *send = &side->transfer;
    struct iovec pieces[3];
    *send = (struct transfer){.data = new_pattern(size, tag), .size = size};
    side->packer = (struct btl_packer){size, .pack = pack};
    if (side->shape == PACKED)
        MUST(btl_tag_send_packed(TAGGED, to, tag, &side->packer, flags, &send->done));
    else if (side->shape == LIST)
        MUST(btl_tag_sendv(TAGGED, to, tag, pieces, cut(side, pieces), flags, &send->done));
    else
        MUST(btl_tag_send(TAGGED, to, tag, send->data, size, flags, &send->done));
}

static struct transfer *prepare_receive(struct side *side, size_t room)
{
    make_room(&side->transfer, room);
    side->packer = (struct btl_packer){room, .unpack = unpack};
    return &side->transfer;
}

void side_receive(struct side *side, btl_endpoint *from, uint64_t tag, size_t room)
{
    struct transfer *receive = prepare_receive(side, room);
    struct iovec pieces[3];
    if (side->shape == PACKED)
        MUST(btl_tag_receive_packed(TAGGED, from, tag, EXACT, &side->packer, &receive->info, 0, &receive->done));
    else
        MUST(btl_tag_receivev(TAGGED, from, tag, EXACT, pieces, cut(side, pieces), &receive->info, 0, &receive->done));
}

void side_claim(struct side *side, btl_endpoint *from, uint64_t tag, size_t room)
{
    struct transfer *receive = prepare_receive(side, room);
    struct iovec pieces[3];
    btl_tag_message *message;
    UNTIL(MUST(btl_tag_probe(TAGGED, from, tag, EXACT, &receive->info, &message)));
    if (side->shape == PACKED)
        MUST(btl_tag_receive_claimed_packed(message, &side->packer, 0, &receive->done));
    else
        MUST(btl_tag_receive_claimed(message, pieces, cut(side, pieces), 0, &receive->done));
}

int side_end(struct side *side)
{
    int status = btl_wait(TAGGED, &side->transfer.done, -1);
    side->has_ended = true;
    explicit_bzero(side->transfer.data, side->transfer.size);
    free(side->transfer.data);
    return status;
}

void side_end_receive(struct side *side, uint64_t tag, size_t size)
{
    end_receive(&side->transfer, size, tag);
    side->has_ended = true;
    if (side->shape == PACKED)
        CHECK_EQ(side->seen, size < side->packer.length ? size : side->packer.length);
}

void exchange_greetings(void)
{
    MUST(btl_tag_send(TAGGED, me.next, UINT64_MAX, NULL, 0, 0, NULL));
    MUST(btl_tag_receive(TAGGED, me.next, UINT64_MAX, EXACT, NULL, 0, NULL, 0, NULL));
    barrier();
    quiet_barrier();
}
