/* This host and its processes. */
#pragma once
#include "base/util.h"
#include <pthread.h>
#include <sys/types.h>

/* Equal in two processes when they share a kernel and see each other's pids. */
uint64_t host_id(void);

uint64_t host_random(void);
size_t host_page_size(void);

/* True only on certain evidence; a process that its parent has yet to reap counts as exited. */
bool process_has_exited(pid_t pid);

/* Zeroed pages that are placed near the calling thread, or NULL. */
void *pages_allocate(size_t size);
void pages_free(void *pages, size_t size);

/* Starts a thread that takes none of the program's signals. */
int thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument);

/* Closes a descriptor unless it is -1, and makes it -1. */
void close_descriptor(int *descriptor);
