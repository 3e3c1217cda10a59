/* What the fuzz targets share. */
#pragma once
#include "module/module.h"

enum { PEER_PROC = 1, ADDRESS_ROOM = 128 };

/** Ends the run if the condition is false, so that libFuzzer keeps the input. */
#define EXPECT(condition) ((condition) ? (void)0 : expectation_failed(__FILE__, __LINE__, #condition))
_Noreturn void expectation_failed(const char *file, int line, const char *condition);

/** Writes an input into the folder that FUZZ_SEEDS names, if any. */
void seed(const void *bytes, size_t size);

/** Returns a copy of exactly `size` bytes, which the caller frees. */
void *copy_of(const void *bytes, size_t size);

/** Opens `target`, which lasts until exit, with or without the local link. */
void open_module(bool local);
extern btl_module *target;

/** Whether the next module's void link is taken for a fabric, which has paths, and not for the local link. */
extern bool void_link_is_fabric;

union address_bytes {
    struct address head;
    char bytes[ADDRESS_ROOM];
};

/** The address of a peer like ourselves on another host. It is the same in every run. */
union address_bytes peer_address(const struct address *ours, uint64_t proc);

/** Corrects the checksum of what may be an address, since a fuzzer would never guess it. */
void reseal_address(void *bytes, size_t size);

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
