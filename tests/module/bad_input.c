/* Each bad argument gives an error that names the call, and the module goes on working. */
#include "support/harness.h"
#include "support/notes.h"
#include <stdlib.h>
#include <string.h>

#define FAILS(function, status, ...) REFUSED(function(__VA_ARGS__), status, #function)
#define INVALID(function, ...) FAILS(function, -EINVAL, __VA_ARGS__)

enum { TAG = 1, BAD_FLAG = 1 << 20 };

static void ignore_provider(const struct btl_provider *provider, void *data)
{
    (void)provider, (void)data;
}

RANKS_TEST(unit_bad_input, to_modules_and_endpoints, .ranks = 2)
{
    btl_module *module;
    btl_endpoint *endpoint;
    struct btl_address address = address_of(0);
    INVALID(btl_open, NULL, NULL);
    INVALID(btl_open, &(struct btl_options){.size = sizeof(struct btl_options), .flags = BAD_FLAG}, &module);
    INVALID(btl_close, NULL);
    INVALID(btl_get_attributes, NULL, &me.attributes);
    INVALID(btl_get_attributes, me.module, NULL);
    INVALID(btl_get_attributes, me.module, &(struct btl_attributes){0});
    INVALID(btl_get_counters, NULL, &(struct btl_counters){.size = sizeof(struct btl_counters)});
    INVALID(btl_get_counters, me.module, NULL);
    INVALID(btl_set_error_handler, NULL, NULL, NULL);
    INVALID(btl_dump, NULL, stderr);
    INVALID(btl_dump, me.module, NULL);
    INVALID(btl_list_pending, me.module, NULL, NULL);
    INVALID(btl_set_stall_handler, NULL, NULL, NULL);
    INVALID(btl_describe_param, me.module, 0, NULL);
    INVALID(btl_list_providers, NULL, NULL, NULL);
    struct btl_options options = {.size = sizeof options, .params = (const char *[]){"credits=none", NULL}};
    INVALID(btl_list_providers, &options, ignore_provider, NULL);
    INVALID(btl_get_address, NULL, &address);
    INVALID(btl_get_address, me.module, NULL);
    INVALID(btl_add_procs, NULL, 1, &address, &endpoint, NULL);
    INVALID(btl_add_procs, me.module, 1, NULL, &endpoint, NULL);
    INVALID(btl_add_procs, me.module, 1, &address, NULL, NULL);
    INVALID(btl_add_procs, me.module, 1, &(struct btl_address){NULL, address.size}, &endpoint, NULL);
    INVALID(btl_delete_procs, NULL, 1, &me.next, NULL);
    INVALID(btl_delete_procs, me.module, 1, NULL, NULL);
    INVALID(btl_endpoint_keep, NULL);
    INVALID(btl_endpoint_status, NULL);
    CHECK(!btl_self(NULL) && !btl_endpoint_proc(NULL) && !btl_endpoint_data(NULL));
    warm_up();
}

RANKS_TEST(unit_bad_input, to_contexts, .ranks = 2)
{
    btl_context *context;
    struct btl_completion done = {0};
    CHECK(!btl_context_current(NULL) && !btl_link_name(NULL, me.next) && !btl_link_name(me.context, NULL));
    INVALID(btl_context_create, NULL, BTL_CONTEXT_SHARED, &context);
    INVALID(btl_context_create, me.module, 9, &context);
    INVALID(btl_context_create, me.module, BTL_CONTEXT_SHARED, NULL);
    INVALID(btl_context_destroy, NULL);
    INVALID(btl_context_destroy, me.context);
    INVALID(btl_progress, NULL);
    INVALID(btl_wait, NULL, &done, 0);
    INVALID(btl_hold, NULL, &done);
    INVALID(btl_hold, me.context, NULL);
    INVALID(btl_release, NULL, &done);
    INVALID(btl_release, me.context, NULL);
    INVALID(btl_release, me.context, &done);
    INVALID(btl_flush, NULL, NULL);
    INVALID(btl_module_progress, NULL);
    INVALID(btl_module_flush, NULL, NULL);
    INVALID(btl_expect, NULL, me.next, 1);
    INVALID(btl_expect, me.context, NULL, 1);
    INVALID(btl_wake, NULL);
    INVALID(btl_descriptor, NULL);
    INVALID(btl_arm, NULL);
    warm_up();
}

RANKS_TEST(bad_input, to_messages, .ranks = 2)
{
    size_t most = me.attributes.max_eager, most_header = me.attributes.max_header;
    char *data = new_zeroed(most + 1);
    struct iovec over[] = {{data, most}, {data, 1}}, wrapping[] = {{data, SIZE_MAX}, {data, 2}}, null[] = {{NULL, 1}};
    struct btl_fragment *fragment;
    INVALID(btl_set_handler, NULL, TAG, count_message, NULL);
    INVALID(btl_set_handler, me.module, BTL_TAGS, count_message, NULL);
    INVALID(btl_set_announce_handler, me.module, BTL_TAGS, count_message, NULL);
    INVALID(btl_send, NULL, me.next, TAG, data, 1, 0);
    INVALID(btl_send, me.context, NULL, TAG, data, 1, 0);
    INVALID(btl_send, me.context, me.next, BTL_TAGS, data, 1, 0);
    INVALID(btl_send, me.context, me.next, TAG, NULL, 1, 0);
    INVALID(btl_send, me.context, me.next, TAG, data, 1, BAD_FLAG);
    FAILS(btl_send, -EMSGSIZE, me.context, me.next, TAG, data, most + 1, 0);
    FAILS(btl_send, -EMSGSIZE, me.context, me.next, TAG, data, SIZE_MAX, 0);
    INVALID(btl_sendv, me.context, me.next, TAG, NULL, 1, NULL, 0, 0, NULL);
    INVALID(btl_sendv, me.context, me.next, TAG, NULL, 0, NULL, 1, 0, NULL);
    INVALID(btl_sendv, me.context, me.next, TAG, NULL, 0, null, 1, 0, NULL);
    FAILS(btl_sendv, -EMSGSIZE, me.context, me.next, TAG, data, most_header + 1, NULL, 0, 0, NULL);
    FAILS(btl_sendv, -EMSGSIZE, me.context, me.next, TAG, NULL, 0, over, 2, 0, NULL);
    FAILS(btl_sendv, -EMSGSIZE, me.context, me.next, TAG, NULL, 0, wrapping, 2, 0, NULL);
    INVALID(btl_send_any, me.context, me.next, TAG, NULL, 0, NULL, MIB, 0, NULL);
    INVALID(btl_send_any, me.context, me.next, BTL_TAGS, NULL, 0, data, most + 1, 0, NULL);
    FAILS(btl_send_any, -EMSGSIZE, me.context, me.next, TAG, data, most_header + 1, data, most + 1, 0, NULL);
    INVALID(btl_reply, NULL, TAG, NULL, 0, NULL, 0, 0);
    INVALID(btl_fetch, NULL, data, 0, NULL);
    INVALID(btl_fragment_alloc, NULL, &fragment);
    INVALID(btl_fragment_alloc, me.context, NULL);
    INVALID(btl_fragment_send, me.context, me.next, TAG, NULL, 0, 0, NULL);
    INVALID(btl_fragment_free, NULL);
    MUST(btl_fragment_alloc(me.context, &fragment));
    FAILS(btl_fragment_send, -EMSGSIZE, me.context, me.next, TAG, fragment, most + 1, 0, NULL);
    MUST(btl_fragment_free(fragment));
    CHECK_EQ(counters_of(me.module).messages_sent, 0);
    free(data);
    warm_up();
}

RANKS_TEST(bad_input, to_regions_and_transfers, .ranks = 2)
{
    struct exposed exposed = expose(64, ALL_ACCESS, HEAP_MEMORY);
    uint64_t at = exposed.next->address, word = 0;
    const void *key = exposed.next->key;
    btl_region *region;
    void *memory;
    INVALID(btl_register, NULL, &word, 8, BTL_READ, &region);
    INVALID(btl_register, me.module, NULL, 8, BTL_READ, &region);
    INVALID(btl_register, me.module, &word, SIZE_MAX, BTL_READ, &region);
    INVALID(btl_register, me.module, &word, 8, BAD_FLAG, &region);
    INVALID(btl_register, me.module, &word, 8, BTL_READ, NULL);
    INVALID(btl_allocate, me.module, 8, BTL_READ, NULL, &region);
    CHECK(btl_allocate(me.module, SIZE_MAX - 8, BTL_READ, &memory, &region) < 0);
    INVALID(btl_deregister, NULL);
    INVALID(btl_region_key, NULL, &word);
    INVALID(btl_region_key, exposed.region, NULL);
    INVALID(btl_put, NULL, me.next, &word, 8, at, key, 0, NULL);
    INVALID(btl_put, me.context, NULL, &word, 8, at, key, 0, NULL);
    INVALID(btl_put, me.context, me.next, NULL, 8, at, key, 0, NULL);
    INVALID(btl_put, me.context, me.next, &word, 8, at, NULL, 0, NULL);
    INVALID(btl_put, me.context, me.next, &word, 8, at, key, BAD_FLAG, NULL);
    INVALID(btl_get, me.context, me.next, NULL, 8, at, key, 0, NULL);
    INVALID(btl_putv, me.context, me.next, NULL, 1, key, 0, NULL);
    INVALID(btl_getv, me.context, me.next, &(struct btl_piece){NULL, at, 8}, 1, key, 0, NULL);
    INVALID(btl_put_strided, me.context, me.next, &word, NULL, at, key, 0, NULL);
    INVALID(btl_get_strided, me.context, me.next, NULL, &(struct btl_stride){8, 1, 8, 8}, at, key, 0, NULL);
    INVALID(btl_put_notify, me.context, me.next, NULL, 0, NULL, BTL_TAGS, 0, 0, NULL);
    INVALID(btl_put_notify, me.context, me.next, &(struct btl_piece){&word, at, 8}, 1, NULL, TAG, 0, 0, NULL);
    INVALID(btl_fence, NULL, me.next);
    INVALID(btl_fence, me.context, NULL);
    INVALID(btl_atomic, me.context, me.next, BTL_ADD, BTL_INT64, NULL, NULL, at, key, 0, NULL);
    INVALID(btl_atomic, me.context, me.next, BTL_ADD, BTL_INT64, &word, NULL, at, NULL, 0, NULL);
    INVALID(btl_compare_swap, me.context, me.next, BTL_INT64, NULL, &word, NULL, at, key, 0, NULL);
    INVALID(btl_compare_swap, me.context, me.next, BTL_INT64, &word, NULL, NULL, at, key, 0, NULL);
    CHECK(!btl_direct_pointer(NULL, me.next, at, key) && !btl_direct_pointer(me.context, me.next, at, NULL));
    withdraw(&exposed);
    warm_up();
}

RANKS_TEST(unit_bad_input, from_another_module, .ranks = 1)
{
    btl_module *other;
    MUST(btl_open(NULL, &other));
    btl_endpoint *foreign = btl_self(other);
    INVALID(btl_send, me.context, foreign, TAG, "", 0, 0);
    INVALID(btl_flush, me.context, foreign);
    INVALID(btl_fence, me.context, foreign);
    INVALID(btl_delete_procs, me.module, 1, &foreign, NULL);
    MUST(btl_close(other));
    warm_up();
}
