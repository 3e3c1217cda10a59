#include "output.h"

#include <stdio.h>
#include <stdio_ext.h>

/* glibc's list of open streams. */
extern FILE *first_stream __asm__("_IO_list_all");
void lock_streams(void) __asm__("_IO_list_lock");
void unlock_streams(void) __asm__("_IO_list_unlock");

/* libstdc++'s streams and std::ostream::flush. Their addresses are NULL in a program without it. */
extern __attribute__((weak)) void *cxx_cout[] __asm__("_ZSt4cout");
extern __attribute__((weak)) void *cxx_clog[] __asm__("_ZSt4clog");
__attribute__((weak)) void *cxx_flush(void *stream) __asm__("_ZNSo5flushEv");

/* fflush(NULL) would wait for the lock of a stream on which another thread is blocked in a read. */
void flush_output(void)
{
    fflush(stdout);
    lock_streams();
    for (FILE *stream = first_stream; stream; stream = stream->_chain)
        if (__fpending(stream) > 0)
            fflush(stream);
    unlock_streams();
}

/* A stream's first word, which points to its virtual functions, is NULL until the stream has been constructed. */
void flush_cxx_output(void)
{
    void **streams[] = {cxx_cout, cxx_clog};
    for (size_t i = 0; i < sizeof streams / sizeof *streams; i++)
        if (cxx_flush && streams[i] && *streams[i])
            cxx_flush(streams[i]);
}
