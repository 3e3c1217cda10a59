/* libbtlofi's transfer layer. Jobs, windows, chains and collectives have a header each. */
#ifndef BTL_BTL_H
#define BTL_BTL_H

#include <btl/accumulate.h>
#include <btl/atomic.h>
#include <btl/connect.h>
#include <btl/context.h>
#include <btl/endpoint.h>
#include <btl/message.h>
#include <btl/module.h>
#include <btl/rdma.h>
#include <btl/region.h>
#include <btl/tag.h>

#endif
