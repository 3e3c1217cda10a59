/* What a module tells of itself. */
#include "base/sized.h"
#include "module/module.h"

int btl_get_attributes(btl_module *module, struct btl_attributes *attributes)
{
    REQUIRE_GIVEN(module);
    REQUIRE_GIVEN(attributes);
    const struct shared_state *shared = &module->shared;
    const struct fabric_facts *facts = module_facts(module);
    struct btl_attributes ours = {
        .proc = shared->peers.self->address.proc,
        .provider = facts->provider,
        .domain = facts->domain,
        .fabric_major = facts->major,
        .fabric_minor = facts->minor,
        .features = facts->features,
        .max_eager = shared->max_eager,
        .max_header = BTL_MAX_HEADER,
        .max_message = shared->params.max_message,
        .key_size = sizeof(struct key),
        .address_size = shared->peers.address->size,
        .receivers = shared->params.receivers,
        .contexts = load_relaxed(&module->pool.count),
    };
    return set_error(sized_write(attributes, &ours, sizeof ours));
}

int btl_get_counters(btl_module *module, struct btl_counters *counters)
{
    REQUIRE_GIVEN(module);
    REQUIRE_GIVEN(counters);
    const struct cache *cache = &module->shared.registry.cache;
    struct btl_counters ours = {
        .cache_hits = load_relaxed(&cache->hits),
        .cache_misses = load_relaxed(&cache->misses),
        .cache_evictions = load_relaxed(&cache->evictions),
        .cache_invalidations = load_relaxed(&cache->invalidations),
        .endpoints = load_relaxed(&module->shared.peers.count),
        .peers_failed = load_relaxed(&module->shared.peers.failed),
    };
    for (unsigned i = 0; i < load_acquire(&module->pool.count); i++) {
#define X(name) ours.name += worker_counted(&module->pool.contexts[i]->worker, COUNT_##name);
        WORKER_COUNTERS(X)
#undef X
    }
    for (size_t i = 0; i < module->shared.params.receivers; i++) {
        ours.posted_receives += load_relaxed(&module->matchers[i].posted.count[SPACE_PROGRAM]);
        ours.unmatched_messages += load_relaxed(&module->matchers[i].unexpected.count[SPACE_PROGRAM]);
    }
    return set_error(sized_write(counters, &ours, sizeof ours));
}

int btl_describe_param(btl_module *module, size_t index, struct btl_param *param)
{
    REQUIRE_GIVEN(param);
    struct btl_param ours;
    int status = params_describe(module ? &module->shared.params : NULL, index, &ours);
    if (status == -ENOENT)
        return set_error(status);
    int written = sized_write(param, &ours, sizeof ours);
    return set_error(written < 0 ? written : status);
}

unsigned btl_version(void)
{
    return BTL_VERSION_NUMBER;
}
