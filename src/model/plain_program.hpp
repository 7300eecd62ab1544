#pragma once

namespace ductile {

/// The topic of a MemberWarned without text: rank 0 has begun MPI_Init without libductile, so the job will never have
/// an epoch. That is worth telling only to somebody who would wait for one.
constexpr const char* plain_program_topic = "plain program";

}  // namespace ductile
