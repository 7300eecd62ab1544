#pragma once

// A job's requests for other sizes, from their arrival to their answer.

#include <optional>
#include <string>

#include "core/job/job.hpp"
#include "protocol/command_messages.hpp"

namespace ductile::core {

/// From a command, which is answered in the end if it is the `waiter`. Throws InputError for sizes that are not
/// allowed, and Error when it is too late.
void request_sizes(Context& context, Job& job, const Resize& request, std::optional<LinkId> waiter);
/// From the program, which hears of a refusal by an event.
void request_sizes(Context& context, Job& job, const SizesRequested& requested);

void refuse_request(Context& context, Job& job, const std::string& cause);
/// The same, and a program that repeats the request gets this answer at once until slots come free.
void refuse_for_lack_of_room(Context& context, Job& job, const std::string& cause);
void review_request(Context& context, Job& job);

}  // namespace ductile::core
