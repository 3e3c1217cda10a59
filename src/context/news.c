/* Telling each thread that waits for any event of those that other threads have delivered. */
#include "base/table.h"
#include "context/context.h"
#include <stdlib.h>

struct reader {
    void *thread;
    uint64_t count; /* of the events that it has been told of */
    UT_hash_handle hh;
};

/* Returns NULL when memory has run out. */
static struct reader *this_reader(struct news *news)
{
    struct reader *reader;
    void *thread = this_thread();
    HASH_FIND_PTR(news->readers, &thread, reader);
    if (reader || !(reader = calloc(1, sizeof *reader)))
        return reader;
    reader->thread = thread;
    HASH_ADD_PTR(news->readers, thread, reader);
    if (HASH_TOOK(reader))
        return reader;
    free(reader);
    return NULL;
}

bool context_take_foreign_news(struct btl_context *context)
{
    struct news *news = &context->news;
    uint64_t foreign = news->teller == this_thread() ? news->before_teller : news->count;
    if (foreign == 0)
        return false;
    struct reader *reader = this_reader(news);
    bool is_fresh = !reader || reader->count < foreign;
    if (reader)
        reader->count = news->count;
    return is_fresh;
}

void news_close(struct news *news)
{
    struct reader *reader = news->readers;
    HASH_CLEAR(hh, news->readers);
    for (struct reader *following; reader; reader = following) {
        following = reader->hh.next;
        free(reader);
    }
}
