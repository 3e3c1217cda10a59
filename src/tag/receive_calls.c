/* The program's calls that receive, probe and cancel. */
#include "tag/calls.h"
#include "tag/match.h"
#include <stdlib.h>

struct program_receive {
    struct tag_receive receive;
    struct cancellable cancellable;
    struct btl_completion *completion; /* NULL once it has been cancelled */
    struct btl_tag_info *info;
    /* The completion counts the receive once the call is over. The last two are for BTL_TAG_AT_ONCE. */
    enum { CALL_IS_OVER, CALL_RUNS, CALL_TAKES_RESULT, CALL_HAS_RESULT } call;
};

static void cancel(struct cancellable *cancellable);

/* The provider may hold the buffer until close, so what is stuck goes on without the completion of a call
 * that blocks. */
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

static ALWAYS_INLINE void recycle(struct worker *worker, struct program_receive *own)
{
    if (unlikely(own->receive.match.buffer.packer))
        buffer_release(worker, &own->receive.match.buffer);
    block_put(worker, own, sizeof *own);
}

static ALWAYS_INLINE void show(struct btl_tag_info *info, struct tag_peer *peer, uint64_t tag, size_t size)
{
    if (!info)
        return;
    *info = (struct btl_tag_info){peer->endpoint, tag, size};
    peer->was_shown = true;
}

static ALWAYS_INLINE void tell_of_message(struct worker *worker, struct btl_tag_info *info, struct tag_peer *peer,
                                          uint64_t tag, size_t size)
{
    worker_count(worker, COUNT_messages_received, 1);
    worker_count(worker, COUNT_bytes_received, size);
    show(info, peer, tag, size);
}

static ALWAYS_INLINE void report(struct program_receive *own, struct worker *worker, bool is_counted, int status)
{
    if (is_counted)
        completion_remove(own->completion, &own->cancellable);
    else
        completion_add(own->completion, 1);
    completion_end(worker, own->completion, status);
    own->completion = NULL;
}

static NOINLINE void received_otherwise(struct program_receive *own, struct worker *worker, int status)
{
    struct tag_receive *receive = &own->receive;
    if (receive->stuck) {
        if (own->completion)
            completion_mark_stuck(worker, own->completion, status);
        return;
    }
    if (own->completion && receive->source)
        tell_of_message(worker, own->info, receive->peer, receive->tag, receive->size);
    if (own->call == CALL_TAKES_RESULT && status == 0)
        own->call = CALL_HAS_RESULT;
    else if (own->completion)
        report(own, worker, own->call == CALL_IS_OVER, status);
    if (own->call == CALL_IS_OVER)
        recycle(worker, own);
}

/* Most receives succeed after their call has returned. That case makes no function call, and so saves no registers. */
static void received(struct tag_receive *receive, int status)
{
    struct program_receive *own = (struct program_receive *)receive;
    struct worker *worker = &receive->matcher->context->worker;
    if (unlikely(status || own->call != CALL_IS_OVER || !own->completion || receive->match.buffer.packer)) {
        received_otherwise(own, worker, status);
        return;
    }
    tell_of_message(worker, own->info, receive->peer, receive->tag, receive->size);
    report(own, worker, true, 0);
    block_put(worker, own, sizeof *own);
}

static bool is_unmatched(const struct program_receive *own)
{
    return !own->receive.source;
}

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
    report(own, worker, true, fail(-ECANCELED, "the receive was cancelled"));
    tag_withdraw(receive, 0);
    recycle(worker, own);
}

static ALWAYS_INLINE void count_on(struct btl_completion *completion, struct program_receive *own)
{
    own->call = CALL_IS_OVER;
    completion_add(completion, 1);
    completion_enter(completion, &own->cancellable, cancel);
}

/* `claimed` is NULL unless the message is known. */
static int post_receive(struct btl_context *context, struct tag_match match, btl_tag_message *claimed,
                        struct btl_tag_info *info, unsigned flags, struct btl_completion *completion)
{
    struct worker *worker = &context->worker;
    enum hold hold = lock_take(&context->lock);
    struct program_receive *own = block_take(worker, sizeof *own);
    if (unlikely(!own || (match.buffer.packer && buffer_keep(worker, &match.buffer) < 0))) {
        lock_leave(&context->lock, hold);
        free(own);
        return fail_memory();
    }
    own->receive.match = match;
    receive_prepare(matcher_of(worker), &own->receive);
    own->completion = completion;
    own->info = info;
    own->call = flags & BTL_TAG_AT_ONCE ? CALL_TAKES_RESULT : CALL_RUNS;
    if (claimed) {
        DL_DELETE(claimed->message.peer->claimed, claimed);
        tag_receive_claimed(&own->receive, claimed);
    } else {
        match_or_post(&own->receive);
    }
    int result = own->call == CALL_HAS_RESULT;
    if (own->receive.state == RECEIVE_IDLE)
        recycle(worker, own);
    else
        count_on(completion, own);
    if (unlikely(load_relaxed(&context->sleeper.armed)))
        context_rouse(context, false);
    lock_leave(&context->lock, hold);
    return result;
}

/* The call's arguments have been checked. */
static int post_or_block(struct btl_context *context, const struct tag_match *match, btl_tag_message *claimed,
                         struct btl_tag_info *info, unsigned flags, struct btl_completion *completion)
{
    struct btl_completion own = {0};
    int result = post_receive(context, *match, claimed, info, completion ? flags : BTL_TAG_AT_ONCE,
                              completion ? completion : &own);
    return completion || (result == 1 && (flags & BTL_TAG_AT_ONCE)) ? result : tag_block(context, &own, result);
}

static ALWAYS_INLINE struct tag_match match_for(btl_endpoint *source, uint64_t tag, uint64_t mask, struct buffer buffer)
{
    return (struct tag_match){{source, tag, mask, SPACE_PROGRAM}, buffer, received, OVERSIZED_IS_CUT};
}

static ALWAYS_INLINE int check_receive(const struct btl_context *context, const struct btl_endpoint *source,
                                       unsigned flags, const struct btl_completion *completion)
{
    int status = check_call(context, flags, BTL_TAG_AT_ONCE, completion);
    if (status == 0 && source && unlikely(source->peers != &context->worker.shared->peers))
        return fail(-EINVAL, "the endpoint belongs to another module than the context");
    return status;
}

static int receive_into(btl_context *context, struct tag_match match, btl_tag_message *claimed,
                        struct btl_tag_info *info, unsigned flags, struct btl_completion *completion)
{
    int status = check_receive(context, match.pattern.source, flags, completion);
    return status < 0 ? status : post_or_block(context, &match, claimed, info, flags, completion);
}

static NOINLINE int receive_slowly(btl_context *context, btl_endpoint *source, uint64_t tag, uint64_t mask,
                                   void *buffer, size_t size, struct btl_tag_info *info, unsigned flags,
                                   struct btl_completion *completion)
{
    struct tag_match match = match_for(source, tag, mask, (struct buffer){buffer, .size = size});
    return set_error_in("btl_tag_receive", !buffer && size
                                               ? fail(-EINVAL, "buffer is NULL")
                                               : receive_into(context, match, NULL, info, flags, completion));
}

/* The hot paths: no message of the source waits, or its oldest is whole and matches. The context is locked. Returns
 * as btl_tag_receive does, or -1 if it has done nothing. */
static ALWAYS_INLINE int receive_quickly(struct btl_context *context, struct tag_match match, struct btl_tag_info *info,
                                         struct btl_completion *completion)
{
    struct worker *worker = &context->worker;
    struct matcher *matcher = matcher_of(worker);
    struct tag_peer *peer = match.pattern.source ? tag_peer_peek(worker, match.pattern.source) : NULL;
    if ((!peer && (match.pattern.source || !matcher || worker->closing)) || load_relaxed(&context->sleeper.armed))
        return -1;
    struct btl_tag_message *copy = unexpected_oldest(matcher, peer, &match.pattern);
    struct program_receive *own = copy ? NULL : block_reuse(worker, sizeof *own);
    if (likely(own)) {
        own->receive.match = match;
        own->completion = completion;
        own->info = info;
        receive_prepare(matcher, &own->receive);
        posted_append(matcher, peer, &own->receive);
        count_on(completion, own);
        return 0;
    }
    if (!copy || !pattern_takes(&match.pattern, &copy->message) || !copy->message.is_whole ||
        copy->message.size > match.buffer.size)
        return -1;
    tell_of_message(worker, info, copy->message.peer, copy->message.tag, copy->message.size);
    copy_bytes(match.buffer.bytes, copy->message.bytes, copy->message.size);
    unexpected_remove(copy);
    refund_whole(&copy->message);
    unexpected_free(copy);
    return 1;
}

int btl_tag_receive(btl_context *context, btl_endpoint *source, uint64_t tag, uint64_t mask, void *buffer, size_t size,
                    struct btl_tag_info *info, unsigned flags, struct btl_completion *completion)
{
    if (likely(!(flags & ~(unsigned)BTL_TAG_AT_ONCE) && context && completion && (buffer || !size) &&
               lock_take_quickly(&context->lock))) {
        int result = receive_quickly(context, match_for(source, tag, mask, (struct buffer){buffer, .size = size}), info,
                                     completion);
        if (result == 1 && !flags) {
            completion_add(completion, 1);
            completion_end(&context->worker, completion, result = 0);
        }
        lock_leave_quickly(&context->lock);
        if (likely(result >= 0))
            return result;
    }
    return receive_slowly(context, source, tag, mask, buffer, size, info, flags, completion);
}

int btl_tag_receivev(btl_context *context, btl_endpoint *source, uint64_t tag, uint64_t mask,
                     const struct iovec *pieces, size_t count, struct btl_tag_info *info, unsigned flags,
                     struct btl_completion *completion)
{
    struct buffer sink;
    struct list_packer list;
    int status = buffer_of_list(&sink, &list, pieces, count);
    return set_error(
        status < 0 ? status : receive_into(context, match_for(source, tag, mask, sink), NULL, info, flags, completion));
}

int btl_tag_receive_packed(btl_context *context, btl_endpoint *source, uint64_t tag, uint64_t mask,
                           struct btl_packer *packer, struct btl_tag_info *info, unsigned flags,
                           struct btl_completion *completion)
{
    REQUIRE(packer && packer->unpack, "packer, or its unpack function, is NULL");
    return set_error(
        receive_into(context, match_for(source, tag, mask, (struct buffer){.size = packer->length, .packer = packer}),
                     NULL, info, flags, completion));
}

static int receive_claimed(btl_tag_message *message, struct buffer sink, unsigned flags,
                           struct btl_completion *completion)
{
    return receive_into(message->message.peer->matcher->context, match_for(NULL, 0, 0, sink), message, NULL, flags,
                        completion);
}

int btl_tag_receive_claimed(btl_tag_message *message, const struct iovec *pieces, size_t count, unsigned flags,
                            struct btl_completion *completion)
{
    REQUIRE_GIVEN(message);
    struct buffer sink;
    struct list_packer list;
    int status = buffer_of_list(&sink, &list, pieces, count);
    return set_error(status < 0 ? status : receive_claimed(message, sink, flags, completion));
}

int btl_tag_receive_claimed_packed(btl_tag_message *message, struct btl_packer *packer, unsigned flags,
                                   struct btl_completion *completion)
{
    REQUIRE_GIVEN(message);
    REQUIRE(packer && packer->unpack, "packer, or its unpack function, is NULL");
    return set_error(
        receive_claimed(message, (struct buffer){.size = packer->length, .packer = packer}, flags, completion));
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
        show(info, copy->message.peer, copy->message.tag, copy->message.size);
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
