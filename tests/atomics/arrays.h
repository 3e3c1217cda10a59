/* What the tests of accumulates and routines share. */
#pragma once
#include "support/harness.h"

/** On the local link an allocated region is mapped, and the origin updates it. All others are reached by record. */
enum region_kind { REGISTERED, ALLOCATED, REVOCABLE, REGION_KINDS };

/** As expose, with every right. */
struct exposed expose_arrays(size_t size, enum region_kind kind);

/** Whether this rank has the next one's region mapped. */
bool next_is_mapped(const struct exposed *exposed);

/** Tries an accumulate on the next rank's region, in which `update.address` is an offset. */
int try_update(const struct exposed *exposed, enum btl_op op, enum btl_type type, struct btl_update update,
               unsigned flags, struct btl_completion *completion);

/** Likewise for a call of a routine. */
int try_call(const struct exposed *exposed, unsigned routine, struct btl_call call, unsigned flags,
             struct btl_completion *completion);

/** Returns `count` words of one value, which the caller frees. */
uint64_t *new_words(size_t count, uint64_t value);

#define CHECK_WORDS(words, count, value) check_words(HERE, words, count, value)
void check_words(const char *place, const void *words, size_t count, uint64_t value);

/** A routine that adds one to each word, and answers with the earlier value of the first if it is asked to. */
int increment_words(void *place, const struct btl_call *call, void *data);
