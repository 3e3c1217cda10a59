/* The bootstrap through the root: each rank sends rank 0 its address over TCP, and gets back everyone's. */
#pragma once
#include "base/error.h"
#include "bootstrap/handshake.h"
#include "bootstrap/host_port.h"
#include "bootstrap/launcher.h"

enum { ROOT_MAGIC = 0x524c5442 };

extern const struct protocol root_protocol;

/* The rank's address follows. */
struct root_request {
    uint32_t rank, ranks;
};

/* With a status of 0, the table of addresses follows. It is sealed once for all ranks, with a key of its own. Every
 * version must keep the first four fields for refusing an opening, so that a rank of another version can read why. */
struct root_answer {
    uint32_t magic;
    int32_t status;
    uint32_t stride;
    char cause[ERROR_TEXT_SIZE / 2];
    struct secret table_key;
    uint8_t table_tag[TAG_SIZE];
};

/* Checks `size` bytes from the network, a request and its address, against our own job and address. */
int root_check_request(const struct launcher *launcher, const struct address *ours, const struct root_request *request,
                       size_t size);
/* Refuses a checked request if its rank is taken. `holder` is the request of whoever has that rank, or NULL. */
int root_check_free(const struct root_request *request, const struct root_request *holder);
/* Checks an answer of `size` bytes from the network, and returns its status. */
int root_check_answer(struct root_answer *answer, size_t size);
/* Adds to the stated cause, which says that two keys differ, what to do about it. `path` is that of our key file if
 * `ours` is KEY_FILE. Returns -EACCES. */
int root_advise_on_keys(enum key_source ours, const char *path);

int root_serve(struct launcher *launcher, const struct host_port *name, const struct address *address,
               uint64_t deadline);
