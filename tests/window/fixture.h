/* A window for the tests of its operations. */
#pragma once
#include "support/joined.h"

/** The ways to learn that an operation has finished. */
enum form { BY_COMPLETION, BY_QUIET, BY_BLOCKING, FORMS };

/** Two zeroed segments of `size` bytes: one that the library allocated, and then one from the heap. */
extern struct pane {
    btl_window *window;
    unsigned char *segments[2];
    size_t size;
} pane;

/** All ranks call these together. */
void open_pane(size_t size);
void close_pane(void);

/** The place of byte `offset` of a segment, as an offset or as our own address of it. */
uint64_t place_in(int segment, size_t offset, bool by_address);

/** What to pass as an operation's completion. */
struct btl_completion *completion_for(enum form form);

/** Waits for an operation to finish, in the way that `form` names. */
void complete(enum form form, int rank);

/** Flushes and meets the other ranks, so that whatever any rank has posted is visible to all. */
void flush_pane(void);
