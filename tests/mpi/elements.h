/* MPI's predefined types and operations, and which go together. */
#ifndef TESTS_MPI_ELEMENTS_H
#define TESTS_MPI_ELEMENTS_H

#include "cases.h"

/* WHOLE is an integer that has no logical operations, and TEXT has only those that every type has. */
enum kind { INTEGER = 1, WHOLE = 2, REAL = 4, COMPLEX = 8, LOGICAL = 16, BYTE = 32, PAIR = 64, TEXT = 128, ANY = 255 };
enum { WIDEST = 32 };

extern const struct type {
    const char *name;
    MPI_Datatype handle;
    enum kind kind;
    void (*store)(void *array, int index, int value);
} types[];

extern const struct op {
    const char *name;
    MPI_Op handle;
    unsigned kinds;
} ops[];

extern const int type_count, op_count;

#endif
