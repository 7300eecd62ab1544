#include "cli/watched_pool.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "cli/job_names.hpp"

namespace ductile::cli {

void WatchedPool::catch_up() {
    // In this order, so that a pool which stops meanwhile does not pass for lost.
    using view::Presence;
    presence_ = folder_.is_running() ? Presence::running : is_orphaned(folder_) ? Presence::awaited : Presence::gone;
    struct stat file {};
    if (::stat(folder_.events_path().c_str(), &file) == 0 && file.st_ino != file_) {
        file_ = file.st_ino;
        log_.emplace(folder_.events_path());
        history_ = view::History(name_ == folder_.name() ? std::nullopt : std::optional(name_));
    }
    if (!log_) return;
    while (const auto event = log_->next()) history_.apply(*event);
    if (history_.pool().stopped) presence_ = Presence::gone;
    if (presence_ != Presence::gone) history_.advance(wall_clock_now());
}

std::optional<JobId> WatchedPool::job() const {
    // A job with children is shown with them, as its private pool.
    if (names_shared_pool() || (name_ == folder_.name() && history_.jobs().size() > 1)) return std::nullopt;
    return history_.find_job(name_);
}

void WatchedPool::check_name_is_known() const {
    if (names_shared_pool() || history_.find_job(name_)) return;
    if (!history_.is_partial()) throw_not_in_log(name_, folder_);
    throw Error(fmt::format("the log of the pool {} does not go back as far as the job {}", folder_.name(), name_));
}

}  // namespace ductile::cli
