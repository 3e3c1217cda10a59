/* Open MPI's installed ompi/op/op.h includes this header, which it does not install. Only an inline function that the
 * plugin never calls uses the macro. */
#pragma once

#define OMPI_INT_2_FINT(value) ((MPI_Fint)(value))
