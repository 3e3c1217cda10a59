#include "support/inside.h"
#include "support/service.h"
#include <pthread.h>

enum { TAG = 1 };

static btl_endpoint *sender;
static atomic_int arrivals;

static void retain_sender(const struct btl_message *message, void *data)
{
    (void)data;
    MUST(btl_endpoint_retain(sender = message->source));
    arrivals++;
}

RANKS_TEST(retain, is_counted_and_outlasts_the_peer, .start = START_OPEN)
{
    const struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, TAG, retain_sender, NULL));
    barrier();
    for (int i = 0; i < 2 && me.rank == 1; i++)
        RETRY(btl_send(me.context, add_rank(0), TAG, "", 0, 0));
    UNTIL(me.rank == 1 || arrivals == 2);
    CHECK_EQ(holdings().strangers, me.rank == 0);
    barrier();
    if (me.rank == 1) {
        MUST(close_module());
        return;
    }
    UNTIL(errors->goodbyes && holdings().channels == 0);
    CHECK_EQ(holdings().strangers, 0);
    for (int i = 0; i < 2; i++) {
        CHECK(holdings().endpoints == 2 && btl_endpoint_proc(sender) == 1);
        REFUSED(btl_send(me.context, sender, TAG, "", 0, 0), -ESHUTDOWN, "closed");
        MUST(btl_endpoint_release(sender));
    }
    CHECK_EQ(holdings().endpoints, 1);
}

static void *retain_and_release(void *endpoint)
{
    for (int i = 0; i < 10000; i++) {
        MUST(btl_endpoint_retain(endpoint));
        MUST(btl_endpoint_release(endpoint));
    }
    return NULL;
}

RANKS_TEST(retain, outlasts_deletion_and_close_frees_it, .ranks = 2)
{
    pthread_t other;
    CHECK_EQ(pthread_create(&other, NULL, retain_and_release, me.next), 0);
    retain_and_release(me.next);
    pthread_join(other, NULL);
    REFUSED(btl_endpoint_release(me.next), -EINVAL, "not retained");
    REFUSED(btl_endpoint_release(btl_self(me.module)), -EINVAL, "not retained");
    REFUSED(btl_endpoint_retain(NULL), -EINVAL, "endpoint");
    REFUSED(btl_endpoint_release(NULL), -EINVAL, "endpoint");
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    MUST(btl_endpoint_retain(me.next));
    MUST(btl_delete_procs(me.module, 1, &me.next, NULL));
    CHECK_EQ(holdings().endpoints, 2);
    barrier();
    RETRY(btl_send(me.context, me.next, TAG, "", 0, 0));
    UNTIL(arrivals);
}
