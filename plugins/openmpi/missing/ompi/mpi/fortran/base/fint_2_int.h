/* Open MPI's installed ompi/op/op.h includes this header, which it does not install. ompi_op_reduce uses the macro
 * to call a Fortran program's reduction. */
#pragma once

#define OMPI_INT_2_FINT(value) ((MPI_Fint)(value))
