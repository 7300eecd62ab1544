#pragma once

#include <cstdint>

namespace ductile {

using JobId = int;        ///< Within a pool, from 1.
using MemberId = int;     ///< Within a job, from 0; never reused.
using OfferId = int64_t;  ///< Within a pool, from 1.
using LinkId = uint64_t;  ///< One connection to the coordinator; never reused.

}  // namespace ductile
