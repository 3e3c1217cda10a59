/* The program's output, when the process is about to end without exit. */
#pragma once

/* Flushes every stdio stream that has something to write. */
void flush_output(void);

/* Flushes std::cout and std::clog, which have buffers of their own after sync_with_stdio(false). They have no lock, so
 * call it only once, at the very end. */
void flush_cxx_output(void);
