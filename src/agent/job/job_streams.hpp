#pragma once

#include "agent/job/member.hpp"

namespace ductile::agent {

/// The standard streams of a job's processes on this node; protocol/stream_messages.hpp has the protocol.
class JobStreams {
public:
    explicit JobStreams(LocalJob& job) : job_(job) {}

    /// Output is no longer read while too much of it has not been written.
    void send_output(const Member& member, bool is_error, std::string text);
    void confirm_output(uint64_t bytes) { set_unconfirmed(unconfirmed_ - std::min(unconfirmed_, bytes)); }
    bool is_paused() const;
    Time last_output() const { return last_output_; }

    /// Gives the member the job's input between these positions, and the descriptor for it. Throws Error.
    Descriptor open_input(Member& member, uint64_t from, uint64_t to = UINT64_MAX);
    /// Where the next rank 0 goes on.
    void move_input(uint64_t position);
    /// False for a message that is not about input. Throws Error.
    bool hear(Member& member, const Packet& packet);

private:
    void set_unconfirmed(uint64_t bytes);
    void serve_heir();

    LocalJob& job_;
    uint64_t unconfirmed_ = 0;
    Time last_output_{};
    std::optional<uint64_t> position_;
    std::optional<MemberId> heir_;  ///< It has become rank 0, and waits for the position.
    bool heir_has_file_ = false;
};

}  // namespace ductile::agent
