#pragma once

#include <optional>
#include <string>

#include "core/context.hpp"
#include "model/stream_messages.hpp"

namespace ductile::core {

/// Carries a job's standard input to whichever member is rank 0, one piece at a time and without losing a byte when
/// that changes.
class InputRelay {
public:
    InputRelay(Context& context, JobId job, LinkId client) : context_(context), job_(job), client_(client) {}

    /// Rank 0 runs on this node now.
    void deliver_to(const std::string& node);
    /// A committed resize takes rank 0 from that member. Nothing is sent until it has returned what it left unread.
    void recall_from(MemberId member);
    bool is_recalling() const { return recalled_.has_value(); }
    /// Nothing is sent until the next `deliver_to`, as all processes are being ended.
    void pause() { node_.reset(); }
    /// What rank 0 has left unread. This stands for any InputTaken that is owed.
    void take_back(const std::string& unread);
    /// The member is gone; if it still owed input, that is lost with it.
    void forget(MemberId member);

    void receive(const Input& input);
    void receive(const InputTaken& taken);
    void receive(const InputReturned& returned);

private:
    void pump();

    Context& context_;
    JobId job_;
    LinkId client_;
    std::optional<std::string> node_;
    std::optional<MemberId> recalled_;
    std::string waiting_;
    bool ends_ = false;
    bool end_sent_ = false;
    bool in_flight_ = false;
    bool client_waits_ = false;

    DUCTILE_KEEPS(job_, client_, node_, recalled_, waiting_, ends_, end_sent_, in_flight_, client_waits_)
};

}  // namespace ductile::core
