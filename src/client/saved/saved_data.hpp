#pragma once

// The life of saved data: the hook that puts it, the loads that fetch it, and its end. See <ductile/saving.h>.

#include <string>

#include "base/duration.hpp"
#include "client/saved/saved.hpp"

namespace ductile::client {

void set_save_hook(int (*save)(void* context), void* context);
bool has_save_hook();
bool is_saving();
/// Inside the hook. The first cause counts.
void fail_save(const std::string& cause);

/// Collective in the group, with or without a hook. Afterwards all ranks have the same saved names. Otherwise it gives
/// all the same cause, and none has any. `hands_over` says that the data will go to another process. Whatever it
/// throws must end the job.
std::string run_save_hook(bool hands_over = false);
/// Local. Frees all saved data.
void drop_saved();

/// For a put of about that many bytes. These two throw InputError where the name is of another kind.
Saved& saved_for_put(const std::string& name, const ArrayShape& shape, int dims, int64_t bytes);
Saved& saved_for_get(const std::string& name, const ArrayShape& shape, int dims);
Saved& saved_named(const std::string& name);
/// Collective in the group. Throws InputError on all ranks; a rank that is later than `patience` ends the job.
/// `stack_end` is where the program's stack ends: an array that was asked for beyond it has ceased to exist.
void load_saved(Duration patience, const void* stack_end);
/// The start of a load. Throws Error if a rank is later than `patience`.
MoveGroup meet_to_load(Duration patience);

/// Local, once the program computes. Drops the data, and throws Error if it has not been loaded. Gives a warning for
/// cells that were left over, or an empty one.
std::string review_saved();

}  // namespace ductile::client
