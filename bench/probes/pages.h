/* The work of library/pages.c and ucx.c: rank 0 reads a thousand scattered pages at a time from rank 1's pool. */
#pragma once
#include "pair.h"
#include <stdint.h>
#include <string.h>

enum { PAGES = 1000, SMALL_PAGE = 4 << 10, LARGE_PAGE = 64 << 10, ROOM = PAGES * LARGE_PAGE };

#define POOL ((size_t)2 << 30)

static struct order {
    uint64_t page_size;
    uint64_t offsets[PAGES];
} order;

static char *room;

/* Each small page begins with its own offset. */
static inline void fill_pool(char *pool)
{
    memset(pool, 1, POOL);
    for (uint64_t offset = 0; offset < POOL; offset += SMALL_PAGE)
        memcpy(pool + offset, &offset, sizeof offset);
}

static inline void choose_pages(void)
{
    for (size_t i = 0; i < PAGES; i++)
        order.offsets[i] = (uint64_t)random() % (POOL / order.page_size) * order.page_size;
}

/* Returns the GB/s of `read_pages`, which fills `room` as `order` says. */
static inline double rate_of(void (*read_pages)(void), size_t page_size)
{
    order.page_size = page_size;
    double seconds = median_step(read_pages, page_size == SMALL_PAGE ? 60 : 6);
    for (size_t i = 0; i < PAGES; i++)
        require(memcmp(room + i * page_size, &order.offsets[i], sizeof *order.offsets) == 0, "the check of a page");
    return (double)(PAGES * page_size) / seconds * 1e-9;
}

static inline void report_rates(const char *way, void (*read_pages)(void))
{
    for (size_t page_size = SMALL_PAGE; page_size <= LARGE_PAGE; page_size *= LARGE_PAGE / SMALL_PAGE) {
        char name[64];
        snprintf(name, sizeof name, "%s_%zuKiB", way, page_size >> 10);
        report(name, rate_of(read_pages, page_size), "GB/s");
    }
}
