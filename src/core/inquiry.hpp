#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/context.hpp"
#include "model/resize_messages.hpp"

namespace ductile::core {

/// Finds out whom a job is waiting for, once a deadline has passed. All its ranks are stuck by then, so the ones to
/// name are those that have come least far.
class Inquiry {
public:
    Inquiry(Context& context, JobId job, std::set<MemberId> suspects, std::string complaint);

    void receive(const std::string& node, const Inspection& inspection);
    /// The complaint with the names, once all nodes have answered or had their time.
    std::optional<std::string> verdict() const;

private:
    Context& context_;
    JobId job_;
    std::set<MemberId> suspects_;
    std::string complaint_;
    Time deadline_;
    NodeNames silent_;
    std::vector<Whereabouts> hindmost_;
};

}  // namespace ductile::core
