#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "link/channel.hpp"
#include "link/messages.hpp"
#include "link/page.hpp"

namespace ductile::client {

/// This process's end of link/messages.hpp. Any thread may use it.
class AgentLink {
public:
    /// Says hello. Null unless this process is a rank of `ductile run`.
    static AgentLink* connect();
    /// What `connect` gave, until this process has left the job.
    static AgentLink* current();

    const link::Welcome& welcome() const { return welcome_; }
    link::Page& page() const { return *page_; }
    int event_socket() const { return events_.get(); }

    void tell(const Packet& message, std::vector<Descriptor> descriptors = {});
    /// For what the agent answers by itself. Throws Error when it has gone, or is silent for too long.
    link::Delivery ask(const Packet& question);
    /// For an answer that depends on the coordinator, which may be away for long, or on moving data. The deadline is
    /// the agent's or the coordinator's. Throws Error when the agent has gone. It calls `idle` every millisecond.
    link::Delivery await(const Packet& question, const std::function<void()>& idle = {},
                         std::vector<Descriptor> descriptors = {});
    /// Reports a newcomer as ready, and sleeps until its resize is committed. The deadline is the coordinator's, which
    /// kills the newcomer: a request or a reclaim may allow far longer than the job's own timeouts.
    link::Cross await_commit();
    template <Record Answer>
    static Answer expect(const link::Delivery& delivery) {
        auto answer = delivery.packet.as<Answer>();
        if (!answer) throw_unexpected(delivery.packet);
        return *std::move(answer);
    }

    /// Reports the cause, and waits to be killed. False if the agent cannot be reached.
    bool fail(const std::string& cause) noexcept;
    void leave();

private:
    explicit AgentLink(Descriptor socket);
    link::Delivery ask_until(const Packet& question, std::vector<Descriptor> descriptors, Duration period,
                             const std::function<void()>& after_period);
    [[noreturn]] static void throw_unexpected(const Packet& answer);

    std::mutex asking_;
    std::mutex sending_;
    link::Channel channel_;
    link::Welcome welcome_{.patience = std::chrono::minutes(5)};
    link::SharedPage page_;
    Descriptor events_;
};

/// Shown to the user once for each job and topic.
void warn(const std::string& topic, const std::string& text);

}  // namespace ductile::client
