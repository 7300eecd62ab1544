#pragma once

#include <cstdint>

#include "base/id_set.hpp"

namespace ductile {

using JobId = int;        ///< Within a pool, from 1.
using MemberId = int;     ///< Within a job, from 0; never reused.
using NodeId = int;       ///< Within a pool, from 0; never reused. The log calls it the node's `order`.
using OfferId = int64_t;  ///< Within a pool, from 1.
using LinkId = uint64_t;  ///< One connection to the coordinator; never reused.

using NodeSet = IdSet;
using MemberSet = IdSet;

}  // namespace ductile
