/* A rank that has waited for the parameter stall_report says what it is waiting for. */
#pragma once
#include "plugin.h"

#include <ompi/communicator/communicator.h>

/* What a blocking call says of itself. */
struct wait_words {
    const char *call;
    ompi_communicator_t *comm; /* or NULL */
    bool is_probe;             /* for this source and tag */
    int source, tag;
};

struct stall {
    bool is_listed, was_reported;
    struct wait_words words;
    double began_at; /* 0 until progress has first looked */
    struct stall *prev, *next;
};

/* Says that the rest of the block may wait, in a loop of Open MPI's progress or ours, or inside the library. The
 * arguments fill a struct wait_words. Of nested blocks the outermost counts. It costs two tests while the parameter is
 * not set. */
#define WAITS_IN(...)                                       \
    struct stall stall __attribute__((cleanup(stall_end))); \
    stall.is_listed =                                       \
        OPAL_UNLIKELY(plugin.watch_stalls) && stall_enlist(&stall, (struct wait_words){.call = __VA_ARGS__})

bool stall_enlist(struct stall *stall, struct wait_words words);
void stall_delist(struct stall *stall);

static ALWAYS_INLINE void stall_end(struct stall *stall)
{
    if (OPAL_UNLIKELY(stall->is_listed))
        stall_delist(stall);
}

/* Finishes a report's first line from `words`, and adds a line for each thing that is pending. */
typedef void stall_explainer(FILE *stream, const struct wait_words *words);

/* Begins to watch, if the parameter is set. */
void stalls_open(stall_explainer *explain);
void stalls_close(void);
