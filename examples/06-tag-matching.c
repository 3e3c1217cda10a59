/* Sends and receives that match by sender and tag, as MPI's do.
 *
 * A message that arrives before its receive waits. A large one stays at its sender until the receive says where it
 * should land, so the receiver needs no room for it meanwhile.
 *
 * Run it alone or under a launcher: each rank sends to the next one in a ring. */
#include <btl/btl.h>
#include <btl/job.h>
#include <stdlib.h>
#include <string.h>

enum { GREETING = 1, BULK = 2, BULK_SIZE = 4 << 20 };

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "%s\n", btl_last_error());
        exit(1);
    }
}

int main(void)
{
    static char bulk[BULK_SIZE];
    btl_job *job;
    btl_endpoint *left, *right;
    struct btl_job_info info = {.size = sizeof info};
    check(btl_job_join(NULL, &job));
    check(btl_job_describe(job, &info));
    check(btl_job_endpoint(job, (info.rank + info.ranks - 1) % info.ranks, &left));
    check(btl_job_endpoint(job, (info.rank + 1) % info.ranks, &right));
    btl_context *tagged = btl_tag_context(info.module);

    /* With a completion a call returns at once, and its buffer stays in use until the completion finishes. */
    struct btl_completion sent = {0};
    memset(bulk, 'x', sizeof bulk);
    check(btl_tag_send(tagged, right, BULK, bulk, sizeof bulk, 0, &sent));
    check(btl_tag_send(tagged, right, GREETING, "hello", sizeof "hello", 0, &sent));

    /* Without one it blocks. This receive names a sender and a tag, and so passes the earlier message. */
    char greeting[16];
    check(btl_tag_receive(tagged, left, GREETING, BTL_TAG_EXACT, greeting, sizeof greeting, NULL, 0, NULL));

    /* A probe tells a message's size before there is room for it. This one takes any sender and any tag. */
    struct btl_tag_info found;
    btl_tag_message *message;
    int result;
    while ((result = btl_tag_probe(tagged, NULL, 0, 0, &found, &message)) == 0)
        check(btl_wait(tagged, NULL, -1));
    check(result);
    struct iovec room = {malloc(found.size), found.size};
    check(btl_tag_receive_claimed(message, &room, 1, 0, NULL));
    check(btl_wait(tagged, &sent, -1));

    /* In a job, a peer's proc is its rank. */
    printf("rank %d of %d got \"%s\" and %zu bytes from rank %d\n", info.rank, info.ranks, greeting, found.size,
           (int)btl_endpoint_proc(found.source));
    int is_wrong = found.tag != BULK || found.size != sizeof bulk || memcmp(room.iov_base, bulk, sizeof bulk) != 0;
    free(room.iov_base);
    check(btl_job_leave(job));
    return is_wrong;
}
