/* The entry to a build of the plugin. */
#include "btl/parts.h"
#include "coll/parts.h"
#include "loader.h"
#include "osc/parts.h"
#include "pml/parts.h"

#include <ompi/mca/coll/base/coll_base_util.h>
#include <ompi/message/message.h>
#include <ompi/op/op.h>

_Static_assert(sizeof(mca_btl_base_component_t) <= sizeof(union component_room) &&
                   sizeof(mca_pml_base_component_t) <= sizeof(union component_room) &&
                   sizeof(mca_coll_base_component_t) <= sizeof(union component_room) &&
                   sizeof(ompi_osc_base_component_t) <= sizeof(union component_room),
               "a component must fit the loader's room");

#define CLASS(type)                   \
    {                                 \
        OBJ_CLASS(type), sizeof(type) \
    }

/* Options of configure and even patch releases change Open MPI's structs, and its classes tell their sizes. */
static const char *compare_layouts(void)
{
    static const struct {
        const opal_class_t *theirs;
        size_t ours;
    } classes[] = {CLASS(ompi_communicator_t), CLASS(ompi_group_t),     CLASS(ompi_request_t),
                   CLASS(ompi_message_t),      CLASS(opal_datatype_t),  CLASS(opal_convertor_t),
                   CLASS(opal_proc_t),         CLASS(opal_free_list_t), CLASS(mca_btl_base_descriptor_t),
                   CLASS(ompi_op_t),           CLASS(ompi_win_t),       CLASS(ompi_coll_base_nbc_request_t)};
    static char difference[160];
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (classes[i].theirs->cls_sizeof == classes[i].ours)
            continue;
        snprintf(difference, sizeof difference, "its %s has %zu bytes, and that of our build for %d.%d.%d has %zu",
                 classes[i].theirs->cls_name, classes[i].theirs->cls_sizeof, OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION,
                 OMPI_RELEASE_VERSION, classes[i].ours);
        return difference;
    }
    return NULL;
}

const char *btlofi_fill_components(struct components components)
{
    const char *difference = compare_layouts();
    if (!difference) {
        btl_component_fill((mca_btl_base_component_t *)components.btl);
        pml_component_fill((mca_pml_base_component_t *)components.pml);
        coll_component_fill((mca_coll_base_component_t *)components.coll);
        osc_component_fill((ompi_osc_base_component_t *)components.osc);
    }
    return difference;
}
