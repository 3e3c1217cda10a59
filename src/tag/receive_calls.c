/* The program's calls that receive, probe and cancel. */
#include "tag/calls.h"
#include "tag/match.h"
#include <stdlib.h>

enum { MOST_SPARE_RECEIVES = 1024 };

struct program_receive {
    struct tag_receive receive;
    struct cancellable cancellable;
    struct btl_completion *completion; /* NULL once it has been cancelled */
    struct btl_tag_info *info;
    enum { CALL_IS_OVER, CALL_TAKES_RESULT, CALL_HAS_RESULT } call; /* for BTL_TAG_AT_ONCE */
    bool is_counted;
    struct program_receive *next_spare;
};

static void cancel(struct cancellable *cancellable);

/* The provider may hold the buffer until close, so what is stuck goes on without the completion of a call that blocks.
 */
static COLD void disown(struct btl_context *context, struct btl_completion *own)
{
    enum hold hold = lock_take(&context->lock);
    struct cancellable *stuck = completion_cancellables(own);
    if (stuck && stuck->cancel == cancel)
        CONTAINER_OF(stuck, struct program_receive, cancellable)->completion = NULL;
    completion_disown(&context->worker, own);
    lock_leave(&context->lock, hold);
}

int tag_block(struct btl_context *context, struct btl_completion *own, int result)
{
    int status = result == 0 ? context_wait_for(context, own, NEVER) : result;
    if (unlikely(!btl_done(own)))
        disown(context, own);
    return status > 0 ? 0 : status;
}

static ALWAYS_INLINE void recycle(struct matcher *matcher, struct program_receive *own)
{
    if (unlikely(own->receive.match.pieces))
        free(own->receive.match.pieces);
    if (unlikely(matcher->spare_receive_count >= MOST_SPARE_RECEIVES)) {
        free(own);
        return;
    }
    matcher->spare_receive_count++;
    LL_PREPEND2(matcher->spare_receives, own, next_spare);
}

static ALWAYS_INLINE struct program_receive *allocate(struct matcher *matcher)
{
    struct program_receive *own = matcher->spare_receives;
    if (unlikely(!own))
        return malloc(sizeof *own);
    matcher->spare_receives = own->next_spare;
    matcher->spare_receive_count--;
    return own;
}

void spare_receives_free(struct matcher *matcher)
{
    while (matcher->spare_receives)
        free(allocate(matcher));
}

static ALWAYS_INLINE void describe(struct btl_tag_info *info, struct btl_tag_info found)
{
    if (!info)
        return;
    *info = found;
    if (likely(found.source) && unlikely(!load_relaxed(&found.source->kept)))
        endpoint_keep(found.source);
}

static ALWAYS_INLINE void report(struct program_receive *own, int status)
{
    struct worker *worker = &own->receive.matcher->context->worker;
    if (likely(own->is_counted))
        completion_remove(own->completion, &own->cancellable);
    else
        completion_add(own->completion, 1);
    completion_end(worker, own->completion, status);
    own->completion = NULL;
}

static void received(struct tag_receive *receive, int status)
{
    struct program_receive *own = (struct program_receive *)receive;
    struct worker *worker = &receive->matcher->context->worker;
    if (unlikely(receive->stuck)) {
        if (own->completion)
            completion_mark_stuck(worker, own->completion, status);
        return;
    }
    if (likely(own->completion && receive->source)) {
        describe(own->info, (struct btl_tag_info){receive->source, receive->tag, receive->size});
        worker_count(worker, COUNT_messages_received, 1);
        worker_count(worker, COUNT_bytes_received, receive->size);
    }
    if (own->call == CALL_TAKES_RESULT && status == 0)
        own->call = CALL_HAS_RESULT;
    else if (likely(own->completion))
        report(own, status);
    if (likely(own->is_counted))
        recycle(receive->matcher, own);
}

static bool is_unmatched(const struct program_receive *own)
{
    return !own->receive.source;
}

/* A receive whose parts are still to come stays posted, and drops them. */
static void cancel(struct cancellable *cancellable)
{
    struct program_receive *own = CONTAINER_OF(cancellable, struct program_receive, cancellable);
    struct tag_receive *receive = &own->receive;
    struct worker *worker = &receive->matcher->context->worker;
    if (receive->state == RECEIVE_GETTING) {
        worker_cancel(worker, &receive->get);
        if (completion_is_stuck(&receive->get))
            completion_mark_stuck(worker, own->completion, completion_explain(worker, &receive->get));
        return;
    }
    report(own, fail(-ECANCELED, "the receive was cancelled"));
    free(receive->match.pieces);
    receive->match.pieces = NULL;
    receive->match.size = 0;
    if (is_unmatched(own)) {
        tag_withdraw(receive, 0);
        recycle(receive->matcher, own);
    }
}

/* Takes over the match's list of pieces. `claimed` is NULL unless the message is known. */
static ALWAYS_INLINE int post_receive(struct btl_context *context, struct tag_match match, btl_tag_message *claimed,
                                      struct btl_tag_info *info, unsigned flags, struct btl_completion *completion)
{
    struct matcher *matcher = matcher_of(&context->worker);
    enum hold hold = lock_take(&context->lock);
    struct program_receive *own = allocate(matcher);
    if (unlikely(!own)) {
        lock_leave(&context->lock, hold);
        free(match.pieces);
        return fail_memory();
    }
    own->receive.match = match;
    own->completion = completion;
    own->info = info;
    own->call = flags & BTL_TAG_AT_ONCE ? CALL_TAKES_RESULT : CALL_IS_OVER;
    own->is_counted = false;
    if (claimed) {
        DL_DELETE(claimed->message.peer->claimed, claimed);
        tag_receive_claimed(&own->receive, &own->receive.match, claimed);
    } else {
        receive_prepare(matcher, &own->receive, &own->receive.match);
        match_or_post(&own->receive);
    }
    int result = own->call == CALL_HAS_RESULT;
    if (own->receive.state == RECEIVE_IDLE) {
        recycle(matcher, own);
    } else {
        own->call = CALL_IS_OVER;
        own->is_counted = true;
        completion_add(completion, 1);
        completion_enter(completion, &own->cancellable, cancel);
    }
    if (unlikely(load_relaxed(&context->sleeper.armed)))
        context_rouse(context, false);
    lock_leave(&context->lock, hold);
    return result;
}

/* The call's arguments have been checked. */
static NOINLINE int receive_slowly(struct btl_context *context, const struct tag_match *match, btl_tag_message *claimed,
                                   struct btl_tag_info *info, unsigned flags, struct btl_completion *completion)
{
    struct btl_completion own = {0};
    int result = post_receive(context, *match, claimed, info, completion ? flags : BTL_TAG_AT_ONCE,
                              completion ? completion : &own);
    return completion || (result == 1 && (flags & BTL_TAG_AT_ONCE)) ? result : tag_block(context, &own, result);
}

static ALWAYS_INLINE struct tag_match match_for(btl_endpoint *source, uint64_t tag, uint64_t mask, void *buffer,
                                                size_t size)
{
    return (struct tag_match){
        {source, tag, mask, SPACE_PROGRAM}, buffer, size, received, .oversized = OVERSIZED_IS_CUT};
}

static ALWAYS_INLINE int check_receive(const struct btl_context *context, const struct btl_endpoint *source,
                                       unsigned flags, const struct btl_completion *completion)
{
    int status = check_call(context, flags, BTL_TAG_AT_ONCE, completion);
    if (status == 0 && source && unlikely(source->peers != &context->worker.shared->peers))
        return fail(-EINVAL, "the endpoint belongs to another module than the context");
    return status;
}

int btl_tag_receive(btl_context *context, btl_endpoint *source, uint64_t tag, uint64_t mask, void *buffer, size_t size,
                    struct btl_tag_info *info, unsigned flags, struct btl_completion *completion)
{
    REQUIRE(buffer || !size, "buffer is NULL");
    int status = check_receive(context, source, flags, completion);
    if (unlikely(status < 0))
        return set_error(status);
    if (likely(completion))
        return set_error(
            post_receive(context, match_for(source, tag, mask, buffer, size), NULL, info, flags, completion));
    struct tag_match match = match_for(source, tag, mask, buffer, size);
    return set_error(receive_slowly(context, &match, NULL, info, flags, NULL));
}

static int take_list(struct tag_match *match, const struct iovec *pieces, size_t count)
{
    int status = gather_size(pieces, count, &match->size);
    if (status < 0 || count <= 1) {
        match->buffer = status == 0 && count ? pieces->iov_base : NULL;
        return status;
    }
    if (!(match->pieces = reallocarray(NULL, count, sizeof *match->pieces)))
        return fail_memory();
    for (size_t offset = 0; match->count < count; offset += pieces[match->count++].iov_len)
        match->pieces[match->count] =
            (struct btl_piece){pieces[match->count].iov_base, offset, pieces[match->count].iov_len};
    return 0;
}

int btl_tag_receivev(btl_context *context, btl_endpoint *source, uint64_t tag, uint64_t mask,
                     const struct iovec *pieces, size_t count, struct btl_tag_info *info, unsigned flags,
                     struct btl_completion *completion)
{
    struct tag_match match = match_for(source, tag, mask, NULL, 0);
    int status = check_receive(context, source, flags, completion);
    if (status < 0 || (status = take_list(&match, pieces, count)) < 0)
        return set_error(status);
    return set_error(receive_slowly(context, &match, NULL, info, flags, completion));
}

int btl_tag_receive_claimed(btl_tag_message *message, const struct iovec *pieces, size_t count, unsigned flags,
                            struct btl_completion *completion)
{
    REQUIRE_GIVEN(message);
    struct btl_context *context = message->message.peer->matcher->context;
    struct tag_match match = match_for(NULL, 0, 0, NULL, 0);
    int status = check_receive(context, NULL, flags, completion);
    if (status < 0 || (status = take_list(&match, pieces, count)) < 0)
        return set_error(status);
    return set_error(receive_slowly(context, &match, message, NULL, flags, completion));
}

int btl_tag_probe(btl_context *context, btl_endpoint *source, uint64_t tag, uint64_t mask, struct btl_tag_info *info,
                  btl_tag_message **claimed)
{
    int status = check_receive(context, source, 0, &(struct btl_completion){0});
    if (status < 0)
        return set_error(status);
    struct matcher *matcher = matcher_of(&context->worker);
    struct tag_peer *peer = NULL;
    enum hold hold = lock_take(&context->lock);
    status = source ? tag_peer_reach(matcher, source, &peer) : 0;
    btl_tag_message *copy = unexpected_find(matcher, peer, &(struct pattern){source, tag, mask, SPACE_PROGRAM});
    if (copy)
        describe(info, (struct btl_tag_info){copy->message.peer->endpoint, copy->message.tag, copy->message.size});
    if (copy && claimed) {
        unexpected_remove(*claimed = copy);
        DL_APPEND(copy->message.peer->claimed, copy);
    }
    lock_leave(&context->lock, hold);
    return copy ? 1 : set_error(status);
}

int btl_tag_cancel(btl_context *context, struct btl_completion *completion)
{
    REQUIRE_GIVEN(completion);
    int count = check_call(context, 0, 0, completion);
    if (count < 0)
        return set_error(count);
    enum hold hold = lock_take(&context->lock);
    for (struct cancellable *each = completion_cancellables(completion), *following; each; each = following) {
        following = each->next;
        if (each->cancel == cancel && is_unmatched(CONTAINER_OF(each, struct program_receive, cancellable))) {
            cancel(each);
            count++;
        }
    }
    context_rouse(context, true);
    lock_leave(&context->lock, hold);
    return count;
}
