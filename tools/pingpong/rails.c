/* Naming the rails that a measurement used. */
#include "common/text.h"
#include "pingpong/pingpong.h"
#include <inttypes.h>

static const char *const state_names[] = {[BTL_RAIL_UNPROVEN] = "unproven",
                                          [BTL_RAIL_ACTIVE] = "active",
                                          [BTL_RAIL_STANDBY] = "standby",
                                          [BTL_RAIL_DOWN] = "down"};

static void print_object(const struct btl_rail *rail)
{
    json_begin((const char *const[][2]){{"nic", rail->nic},
                                        {"address", rail->address},
                                        {"peer_address", rail->peer_address},
                                        {"state", state_names[rail->state]},
                                        {0}});
    printf(",\"rdma_bytes\":%" PRIu64 "}", rail->bytes);
}

void print_rails(btl_context *context, btl_endpoint *peer, bool json)
{
    struct btl_rail rail = {.size = sizeof rail};
    const char *separator = "";
    if (json)
        printf("\"rails\":[");
    for (size_t i = 0; btl_describe_rail(context, peer, i, &rail) == 0; i++) {
        /* A rail that is down is named even without bytes, because it may have carried messages. */
        if (rail.state != BTL_RAIL_ACTIVE && rail.state != BTL_RAIL_DOWN && !rail.bytes)
            continue;
        if (json) {
            printf("%s", separator);
            print_object(&rail);
            separator = ",";
        } else {
            printf("# rail %s, from %s to %s, %s, %" PRIu64 " bytes by RDMA\n", rail.nic, rail.address,
                   rail.peer_address, state_names[rail.state], rail.bytes);
        }
    }
    if (json)
        putchar(']');
}
