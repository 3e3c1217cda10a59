/* What fi_getinfo does for connected endpoints alone. */
#include "connected.h"

bool is_connected_fabric(const struct fi_fabric_attr *attr)
{
    return settings.profile->core && strcmp(attr->prov_name, settings.profile->core->provider) == 0;
}

bool connected_satisfies(const struct fi_info *hints)
{
    const struct fi_tx_attr *tx = hints->tx_attr;
    if (tx && ((tx->op_flags & FI_DELIVERY_COMPLETE) || tx->size > LARGEST_QUEUE))
        return false;
    if (hints->ep_attr && hints->ep_attr->tx_ctx_cnt > 1)
        return false;
    return !hints->rx_attr || hints->rx_attr->size <= LARGEST_QUEUE;
}

/* The profile's depths are only defaults, and the device has room for more. */
void connected_grant(struct fi_info *info, const struct fi_info *hints)
{
    if (hints->tx_attr && hints->tx_attr->size)
        info->tx_attr->size = hints->tx_attr->size;
    if (hints->rx_attr && hints->rx_attr->size)
        info->rx_attr->size = hints->rx_attr->size;
    if (hints->ep_attr && hints->ep_attr->rx_ctx_cnt == FI_SHARED_CONTEXT)
        info->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
}
