#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "io/pool_folder.hpp"
#include "view/history.hpp"

namespace ductile::cli {

/// Follows a pool's event log. It never asks the coordinator, and so neither waits for it nor gives it work.
class WatchedPool {
public:
    /// `name` is the pool's or that of a job in it.
    WatchedPool(io::PoolFolder folder, std::string name) : folder_(std::move(folder)), name_(std::move(name)) {}

    /// Reads what is new. Once the log has another file it starts over, and so remembers no more than the log does.
    /// Throws Error.
    void catch_up();

    const view::History& history() const { return history_; }
    view::Presence presence() const { return presence_; }
    /// The job that the name stands for. Nothing for a shared pool's name, or a job that the log does not have.
    std::optional<JobId> job() const;
    /// Throws Error if the name is a job's, and the log does not have it.
    void check_name_is_known() const;

private:
    bool names_shared_pool() const { return name_ == folder_.name() && !history_.pool().is_private; }

    io::PoolFolder folder_;
    std::string name_;
    std::optional<EventLogReader> log_;
    ino_t file_ = 0;
    view::History history_;
    view::Presence presence_ = view::Presence::gone;
};

}  // namespace ductile::cli
