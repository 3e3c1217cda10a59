/* Turns Debian's headers of Open MPI 4.1 into those of a build with CUDA, as conda-forge's is. */
#include_next <opal_config.h>

#undef OPAL_CUDA_SUPPORT
#define OPAL_CUDA_SUPPORT 1
#undef OPAL_CUDA_GDR_SUPPORT
#define OPAL_CUDA_GDR_SUPPORT 1
