#include "base/ids.h"
#include "base/error.h"
#include <stdlib.h>

/* Both arrays share one block. The table grows only while its free list is empty, so that list need not be moved. */
static int grow(struct id_table *table, uint32_t limit)
{
    uint32_t capacity = (uint32_t)min_u64(table->capacity + table->capacity / 4 + UINT64_C(16), limit);
    void **items =
        capacity > table->end ? realloc(table->items, capacity * (sizeof *items + sizeof *table->free)) : NULL;
    if (!items)
        return fail_memory();
    table->items = items;
    table->free = (uint32_t *)(items + capacity);
    table->capacity = capacity;
    return 0;
}

int ids_add(struct id_table *table, void *item, uint32_t limit, uint32_t *index)
{
    if (!table->free_count && table->end == table->capacity && grow(table, limit) < 0)
        return -ENOMEM;
    *index = table->free_count ? table->free[--table->free_count] : table->end++;
    table->items[*index] = item;
    return 0;
}

void ids_remove(struct id_table *table, uint32_t index)
{
    table->items[index] = NULL;
    table->free[table->free_count++] = index;
}

void ids_destroy(struct id_table *table)
{
    free(table->items);
    *table = (struct id_table){0};
}
