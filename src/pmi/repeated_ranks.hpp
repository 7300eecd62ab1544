#pragma once

namespace ductile::pmi {

/// To disconnect an intracommunicator, such as a merged one, Open MPI 4 calls a fence that names each process twice.
/// libpmix 4.2 then waits for twice as many callers as there are, for ever, and its host hears nothing.
///
/// The library sorts the names before it counts them, so this gives it a `qsort` that also turns each repetition
/// among such names into a name with PMIX_RANK_INVALID, which the library takes for a process of another node.
void void_repeated_ranks();

}  // namespace ductile::pmi
