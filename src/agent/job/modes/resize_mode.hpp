#pragma once

#include <memory>

#include "agent/job/launcher.hpp"
#include "agent/process/process_table.hpp"
#include "protocol/planned_resize.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile::agent {

/// How a job's processes on this node start, and follow the coordinator through a resize.
class ResizeMode {
public:
    explicit ResizeMode(LocalJob& job) : job_(job) {}
    virtual ~ResizeMode() = default;
    ResizeMode(const ResizeMode&) = delete;
    ResizeMode& operator=(const ResizeMode&) = delete;

    virtual void start(const StartMembers& start) = 0;
    virtual void hold(const PlannedResize& resize) = 0;
    virtual void limit(const Limit& limit) = 0;
    virtual void vet(const Vet& vet) = 0;
    virtual void commit(int round) = 0;
    virtual void release(int round) = 0;

    /// The last word on how the process is started.
    virtual void adapt(const Member& /*member*/, io::ChildSpec& /*child*/, Variables& /*variables*/) const {}
    virtual void member_started(const Member& /*member*/) {}
    virtual void overhear(const Member& /*member*/, std::string_view /*output*/) {}
    /// False for one that is not the mode's own.
    virtual bool finish_fence(const FenceData& /*fence*/) { return false; }
    /// Adds the processes that are not members'.
    virtual void inspect(Inspection& /*inspection*/, const ProcessTable& /*table*/) {}
    /// Before the coordinator is told.
    virtual void member_ending(Member& /*member*/, MemberExited& /*exit*/) {}
    /// False for a message from libductile that is not the mode's. Throws Error.
    virtual bool hear(Member& /*member*/, const Packet& /*packet*/) { return false; }
    /// A rank has said which launch protocol its MPI speaks. Throws Error.
    virtual void greet(pmi::Protocol /*protocol*/) {}
    /// Ends the member, if it has no process yet.
    virtual void end_idle(MemberId /*member*/) {}
    /// A resize has been held, and is not yet decided.
    virtual bool is_holding() const { return false; }
    /// The job's processes are gone for good.
    virtual void close() {}

protected:
    LocalJob& job_;
};

std::unique_ptr<ResizeMode> make_in_place_mode(LocalJob& job);
std::unique_ptr<ResizeMode> make_handover_mode(LocalJob& job);
std::unique_ptr<ResizeMode> make_restart_mode(LocalJob& job);
std::unique_ptr<ResizeMode> make_plain_mode(LocalJob& job);

}  // namespace ductile::agent
