/* A table that gives each item a small, dense index, and uses freed indices again. */
#pragma once
#include "base/util.h"

/* All zeros is an empty table. */
struct id_table {
    void **items; /* NULL at a free index */
    uint32_t *free;
    uint32_t end; /* one past the highest index that was ever given out */
    uint32_t capacity, free_count;
};

/* Enters an item at an index below `limit`. */
int ids_add(struct id_table *table, void *item, uint32_t limit, uint32_t *index);
void ids_remove(struct id_table *table, uint32_t index);
void ids_destroy(struct id_table *table);

static inline void *ids_find(const struct id_table *table, uint32_t index)
{
    return likely(index < table->end) ? table->items[index] : NULL;
}

static inline uint32_t ids_count(const struct id_table *table)
{
    return table->end - table->free_count;
}

/* Sets `item` to each item in turn. The body may add and remove items. */
#define IDS_FOREACH(table, item)                               \
    for (uint32_t index_ = 0; index_ < (table)->end; index_++) \
        if (((item) = (table)->items[index_]) != NULL)
