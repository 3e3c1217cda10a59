/* What the loader asks of a build of the plugin. */
#pragma once
#include <opal_config.h>

#include <opal/mca/mca.h>
#include <stdlib.h>
#include <string.h>

/* Room for a component of any version. */
union component_room {
    mca_base_component_t base;
    char bytes[1024];
};

struct components {
    union component_room *btl, *pml, *coll, *osc;
};

/* Returns NULL, or how the Open MPI that is running differs from the one that the build was made for. */
typedef const char *fill_components_function(struct components components);

OPAL_DECLSPEC fill_components_function btlofi_fill_components;
