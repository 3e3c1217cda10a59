/* What the cases of osc/btlofi share. They run on any number of ranks, and rely on its promises beyond MPI's. */
#ifndef TESTS_MPI_WIN_H
#define TESTS_MPI_WIN_H

#include "cases.h"

enum flavor { CREATED, ALLOCATED, DYNAMIC, SHARED, FLAVORS };

/* A window that starts zeroed, with `size` bytes in each rank and a displacement unit of 1. */
struct window {
    struct ring ring;
    MPI_Win win;
    enum flavor flavor;
    char *memory;
    size_t size;
    MPI_Aint *starts; /* by rank: the displacement of its first byte */
};

/* Returns the ranks that share a host with this one. The caller frees their communicator. */
struct ring host_of(struct ring ring);
struct window window_open(struct ring ring, enum flavor flavor, size_t size);
void window_close(struct window *window);
/* Plays the scene on a new window of each flavor. Shared ones are left out unless the ring is on one host. */
void on_each_flavor(struct ring ring, size_t size, void (*scene)(const struct window *));

/* A barrier that also orders loads and stores with the accesses that have been completed. */
void window_meet(const struct window *window);

/* MPI_Win_post and MPI_Win_start, for one rank. */
int post_to(const struct ring *ring, int origin, int assertions, MPI_Win win);
int start_at(const struct ring *ring, int target, int assertions, MPI_Win win);

/* These bracket an epoch in which every rank may access its right neighbour. Outside it each may load and store its own
 * memory. epoch_end returns the error of the call that ended the access. */
enum epoch { BY_FENCE, BY_POST, BY_LOCK, BY_SHARED_LOCK, BY_LOCK_ALL, EPOCHS };
void epoch_begin(const struct window *window, enum epoch epoch);
int epoch_end(const struct window *window, enum epoch epoch);

/* Each reaches the long at `index`. read_long flushes. */
long read_long(const struct window *window, int rank, int index);
void write_long(const struct window *window, int rank, int index, const long *value);
void add_long(const struct window *window, int rank, int index, const long *value);

static inline long *longs_of(const struct window *window)
{
    return (long *)window->memory;
}

/* Checks a few accesses in each kind of epoch, on each flavor. */
void check_windows(struct ring ring);

#endif
