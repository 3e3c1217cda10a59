/* This host and its processes. */
#pragma once
#include "base/util.h"
#include <pthread.h>
#include <sys/single_threaded.h>
#include <sys/types.h>

/* Equal in two processes when they share a kernel and see each other's pids. */
uint64_t host_id(void);

/* Whether two of those seem to stand for one kernel, whatever their pid namespaces. It is sure enough for the log. */
static inline bool hosts_share_machine(uint64_t a, uint64_t b)
{
    return a >> 32 == b >> 32;
}

/* Equal in two processes of one host when they have the same user and loopback device, and so need no NIC to talk. */
uint64_t host_circle(void);

size_t host_page_size(void);

/* True only on certain evidence; a process that its parent has yet to reap counts as exited. */
bool process_has_exited(pid_t pid);

/* Once a process's main thread has exited, its memory and descriptors can be reached only through another thread.
 * Returns the id of one, or `pid` if there is none. */
pid_t process_other_thread(pid_t pid);

/* Sleeps while the word is `expected`, until it is woken with one of `bits`, or until `until`; see timespec_at. */
void futex_wait(atomic_uint *word, unsigned expected, uint32_t bits, const struct timespec *until);
/* Changes the word, and wakes up to `most` of those who wait with one of `bits`. */
void futex_wake(atomic_uint *word, uint32_t bits, int most);

/* Sets a timerfd to ring at `moment`, or with NEVER not at all. That also clears an earlier ring. */
void timer_set(int timer, uint64_t moment);

/* How many cores' worth of time the process's control groups allow it, or UINT_MAX if they set no limit. */
unsigned host_core_quota(void);

bool descriptors_have_run_out(void);
/* A descriptor that is held only to be closed when the process has no other. */
int spare_descriptor(void);

/* Holds off pthread_cancel, around system calls that are made under a lock. Returns what cancellation_resume takes. */
static inline int cancellation_hold(void)
{
    int state = PTHREAD_CANCEL_DISABLE;
    if (!__libc_single_threaded)
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void cancellation_resume(int state)
{
    if (state == PTHREAD_CANCEL_ENABLE)
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
}

/* Zeroed pages that are placed near the calling thread, or NULL. */
void *pages_allocate(size_t size);
/* The alignment of an allocated region: a page, and from 16 MiB on up to an eighth of its size, but at most 64 MiB. */
size_t region_alignment(size_t size);
/* As pages_allocate, at a multiple of that. */
void *pages_allocate_aligned(size_t size);
void pages_free(void *pages, size_t size);

/* Starts a thread that takes none of the program's signals. */
int thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument);

/* Closes a descriptor unless it is -1, and makes it -1. */
void close_descriptor(int *descriptor);
/* Returns a new descriptor that is readable when one of these is, or -1. */
int descriptors_join(const int *descriptors, size_t count);
