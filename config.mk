# All that a builder may set, here or on make's command line. CC, CPPFLAGS and LDFLAGS are honoured too.

CFLAGS ?= -O2 -g

# Where outputs go. Give each set of flags a folder of its own.
BUILD ?= build

# Sanitizers, as for -fsanitize=: address,undefined or thread.
SANITIZE ?=

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/libbtlofi

PKG_CONFIG ?= pkg-config
OBJCOPY ?= objcopy

# yes or no: start under PMIx launchers.
PMIX ?= $(shell $(PKG_CONFIG) --exists pmix 2>/dev/null && echo yes || echo no)

# The compiler wrapper of Open MPI 4.1 or 5.0. The plugin is built when it leads to the developer headers.
MPICC ?= $(firstword $(shell command -v mpicc.openmpi) mpicc)

# Where those headers are not installed: the source tree in which that Open MPI was configured and built.
OPENMPI_SOURCE ?=

# Or, in place of both, OPENMPI_HEADERS lists the headers' folders and OPENMPI_LIBDIR names that of libmpi.
