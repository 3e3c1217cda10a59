/* Sockets with deadlines, for the handshake, the root and PMI-1. These return a negative errno and state no cause. */
#pragma once
#include "base/util.h"
#include <sys/types.h>

/* Returns 0 when the socket is ready for `events`, or -ETIMEDOUT. */
int stream_wait(int socket, short events, uint64_t deadline);
int stream_write(int socket, const void *bytes, size_t size, uint64_t deadline);
/* Returns -ECONNRESET if the other end closes before `size` bytes have come. */
int stream_read(int socket, void *bytes, size_t size, uint64_t deadline);

/* The part of a message that has yet to come. */
struct intake {
    char *at;
    size_t left;
};

/* Reads what is there, and never waits. Returns 0 once nothing is left, -EAGAIN, or -ECONNRESET. */
int stream_take(int socket, struct intake *intake);

/* The time left, as poll takes it. */
int milliseconds_until(uint64_t deadline);
