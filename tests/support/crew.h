/* Threads for the body of a test. */
#pragma once
#include <pthread.h>

enum { MAX_CREW = 16 };

struct crew {
    int count;
    struct hand {
        pthread_t thread;
        void (*work)(int index);
        int index;
    } hands[MAX_CREW];
};

/** Starts `count` threads, each of which calls `work` with its number. */
void start_crew(struct crew *crew, int count, void (*work)(int index));
void join_crew(struct crew *crew);

/** Starts the threads and waits for them to end. The caller makes no progress meanwhile. */
void run_crew(int count, void (*work)(int index));
