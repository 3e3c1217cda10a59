/* The work of pages.h on UCX. A request is answered in two ways: by a put for each page, and by one gathered send.
 * usage: ucx [allocated]     With that word UCX allocates the pool and the client's room. */
#include "pages.h"
#include <stdbool.h>
#include <ucp/api/ucp.h>

enum { BY_PUTS = 1, BY_SEND, QUIT, ANSWER = 4, ORDER_MASK = ~3, BLOB = 4096 };

static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h peer;
static ucp_rkey_h their_key;
static const ucp_request_param_t plain;
static struct card {
    uint64_t address;
    char worker[BLOB], key[BLOB];
} mine, theirs;

static void check(ucs_status_t status)
{
    require(status == UCS_OK, ucs_status_string(status));
}

static void finish(ucs_status_ptr_t request)
{
    ucs_status_t status = UCS_PTR_STATUS(request);
    if (UCS_PTR_IS_PTR(request)) {
        while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS)
            ucp_worker_progress(worker);
        ucp_request_free(request);
    }
    check(status);
}

/* A flush waits for it. */
static void let_run(ucs_status_ptr_t request)
{
    if (UCS_PTR_IS_PTR(request))
        ucp_request_free(request);
    else
        check(UCS_PTR_STATUS(request));
}

static char *open_with_region(size_t size, bool allocates)
{
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_RMA | UCP_FEATURE_TAG};
    ucp_mem_map_params_t mapping = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                  UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                    .address = allocates ? NULL : aligned_alloc(SMALL_PAGE, size),
                                    .length = size,
                                    .flags = allocates ? UCP_MEM_MAP_ALLOCATE : 0};
    ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    ucp_mem_h region;
    ucp_address_t *address;
    void *key;
    size_t address_size, key_size;
    check(ucp_init(&params, NULL, &context));
    check(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker));
    check(ucp_mem_map(context, &mapping, &region));
    check(ucp_mem_query(region, &mapped));
    check(ucp_rkey_pack(context, region, &key, &key_size));
    check(ucp_worker_get_address(worker, &address, &address_size));
    require(address_size <= BLOB && key_size <= BLOB, "fitting the address");
    memcpy(mine.worker, address, address_size);
    memcpy(mine.key, key, key_size);
    mine.address = (uintptr_t)mapped.address;
    return mapped.address;
}

static void serve(char *pool)
{
    static ucp_dt_iov_t pieces[PAGES];
    const ucp_request_param_t gathered = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE, .datatype = ucp_dt_make_iov()};
    for (;;) {
        ucp_tag_recv_info_t info;
        ucp_tag_message_h message;
        while (!(message = ucp_tag_probe_nb(worker, 0, (ucp_tag_t)ORDER_MASK, 1, &info)))
            ucp_worker_progress(worker);
        finish(ucp_tag_msg_recv_nbx(worker, &order, sizeof order, message, &plain));
        if (info.sender_tag == QUIT)
            return;
        for (size_t i = 0; i < PAGES; i++) {
            pieces[i] = (ucp_dt_iov_t){pool + order.offsets[i], order.page_size};
            if (info.sender_tag == BY_PUTS)
                let_run(ucp_put_nbx(peer, pieces[i].buffer, order.page_size, theirs.address + i * order.page_size,
                                    their_key, &plain));
        }
        if (info.sender_tag == BY_PUTS)
            finish(ucp_ep_flush_nbx(peer, &plain));
        finish(info.sender_tag == BY_PUTS ? ucp_tag_send_nbx(peer, "", 0, ANSWER, &plain)
                                          : ucp_tag_send_nbx(peer, pieces, PAGES, ANSWER, &gathered));
    }
}

static void get_pages(void)
{
    choose_pages();
    for (size_t i = 0; i < PAGES; i++)
        let_run(ucp_get_nbx(peer, room + i * order.page_size, order.page_size, theirs.address + order.offsets[i],
                            their_key, &plain));
    finish(ucp_ep_flush_nbx(peer, &plain));
}

static void request_pages(ucp_tag_t way)
{
    choose_pages();
    ucs_status_ptr_t answer = ucp_tag_recv_nbx(worker, room, PAGES * order.page_size, ANSWER, UINT64_MAX, &plain);
    finish(ucp_tag_send_nbx(peer, &order, sizeof order, way, &plain));
    finish(answer);
}

static void request_puts(void)
{
    request_pages(BY_PUTS);
}

static void request_send(void)
{
    request_pages(BY_SEND);
}

int main(int count, char **arguments)
{
    pair_fork();
    room = open_with_region(rank == 0 ? ROOM : POOL, count > 1 && strcmp(arguments[1], "allocated") == 0);
    if (rank == 1)
        fill_pool(room);
    pair_swap(&mine, &theirs, sizeof mine);
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (void *)theirs.worker};
    check(ucp_ep_create(worker, &params, &peer));
    check(ucp_ep_rkey_unpack(peer, theirs.key, &their_key));
    if (rank == 0) {
        report_rates("get", get_pages);
        report_rates("request", request_puts);
        report_rates("gathered", request_send);
        finish(ucp_tag_send_nbx(peer, "", 0, QUIT, &plain));
    } else {
        serve(room);
    }
    pair_swap(&mine, &theirs, sizeof mine);
    if (rank == 0)
        wait(NULL);
    return 0;
}
