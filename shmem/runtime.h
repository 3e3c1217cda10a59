/* The state that all parts of libbtlshmem share. It is OpenSHMEM 1.5 on libbtlofi's public interface.
 *
 * A file uses only the rows below its own:
 *     deprecated.c
 *     setup.c                                      starting and ending
 *     ending.c  stalls.c                           shmem_global_exit and a failing exit; waits that last too long
 *     heap.c  locks.c  reductions.c
 *     collectives.c  rma.c  waits.c
 *     teams.c  atomics.c
 *     contexts.c  memory.c                         contexts, fence and quiet; the windows, and addresses in them
 *     statics.c                                    moves the program's variables to shared memory
 *     layout.c                                     finds the program's variables and constants
 *     runtime.c                                    errors
 *     output.c                                     flushes the program's output
 *
 * A PE is *near* when this process maps its memory. An access to it is then a load or a store, made here. Every other
 * access goes through a window. */
#pragma once
#define BTLSHMEM_NO_GENERICS
#include <btl/collective.h>
#include <btl/window.h>
#include <pshmem.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Begins the definition of a call under its profiling name. The plain name is weak, so that a tool can replace it. */
#define DEFINE_AS(result, name, parameters)                         \
    result name parameters __attribute__((weak, alias("p" #name))); \
    result p##name parameters
#define DEFINE(result, name, parameters) DEFINE_AS(result, shmem_##name, parameters)

/* Defines a call and its form with a context. The statements may use `ctx`. */
#define DEFINE_BOTH(result, name, parameters, ...)                          \
    DEFINE(result, name, parameters)                                        \
    {                                                                       \
        struct btlshmem_context *const ctx = SHMEM_CTX_DEFAULT;             \
        __VA_ARGS__;                                                        \
    }                                                                       \
    DEFINE(result, ctx_##name, (shmem_ctx_t ctx, BTLSHMEM_LIST parameters)) \
    {                                                                       \
        __VA_ARGS__;                                                        \
    }

/* The plain name of the call that is being defined. */
#define CALL (&__func__[1])

/* Symmetric bytes that adjoin. */
struct stretch {
    char *base;
    size_t size;
    enum stretch_kind {
        WRITABLE,
        RELOCATED, /* constants that the loader has written, which may differ between PEs; the window holds a copy */
        FIXED,     /* constants that are the same in every PE, and need no window */
    } kind;
    size_t position; /* of variables: where they begin when all their stretches are laid end to end */
    btl_window *window;
};

/* Where we map a near PE's memory. `heap` is NULL for any other PE. */
struct view {
    char *heap;
    char *variables; /* end to end; NULL for this PE, whose variables are where they are */
};

/* The header at the start of each PE's heap. */
struct heap_head {
    atomic_int may_sleep; /* a thread of the PE waits for a word; whoever stores to the PE clears this and wakes it */
};

struct runtime {
    unsigned pes; /* 0 unless the library is initialised */
    struct view *views;
    struct stretch heap;
    struct stretch *statics; /* the executable's, in the order of their kinds */
    size_t static_count;
    size_t variable_count, variables_size; /* the stretches that are WRITABLE, and their bytes */
    bool all_are_near;
    int thread_level;
    btl_job *job;
    struct btl_job_info info;
};

extern __attribute__((visibility("hidden"))) struct runtime runtime;

/* True in the thread that has called shmem_global_exit, which runs the program's exit handlers. */
extern __attribute__((visibility("hidden"))) _Thread_local bool is_exiting_thread;

/* Notes the call that this thread is in, for any message. It ends the job unless the library is initialised. */
void enter(const char *call);
/* As enter, for the call that initialises it. */
void enter_init(const char *call);
/* The call that this thread has entered last. */
const char *entered_call(void);

/* Ends the job with a message that names this PE and the call. */
COLD _Noreturn __attribute__((format(printf, 1, 2))) void die(const char *format, ...);
/* Ends the job for a failure of libbtlofi's. If another PE has ended it already, this one only follows. */
COLD _Noreturn void die_of(int status, const char *text);
/* Ends the job with a status and no message. */
_Noreturn void abort_job(int status, const char *reason);
/* Whether some thread has begun to end the job. */
bool is_dying(void);
/* Says that the job is ending in good order. From now on errors are expected, and a thread that meets one runs
 * `give_up`, which must not return. So does the exiting thread when it enters a call. */
void divert_errors(void (*give_up)(void));

static ALWAYS_INLINE void must(int status)
{
    if (unlikely(status < 0))
        die_of(status, btl_last_error());
}

void *must_allocate(size_t count, size_t size);

/* A product that overflows comes out as a size that no symmetric object has. */
static ALWAYS_INLINE size_t bytes_of(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}
