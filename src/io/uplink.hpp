#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "base/error.hpp"
#include "io/connection.hpp"
#include "io/contact.hpp"
#include "io/session_messages.hpp"

namespace ductile::io {

/// An agent's or a command's link to its coordinator. It notices when that is dead or silent. As a session
/// (io/session_messages.hpp), it waits for the coordinator's return and goes on where it was.
class Uplink {
public:
    /// The text is a clause such as "it closed the connection".
    class Lost : public Error {
    public:
        using Error::Error;
    };
    struct Options {
        bool is_session = false;
        Duration dial_timeout = std::chrono::seconds(15);
        Duration patience = std::chrono::seconds(30);  ///< Until the coordinator says otherwise.
        /// Told when a wait for a dead coordinator begins, with how long it may take, and when it is over.
        std::function<void(Duration patience)> on_away = [](Duration /*patience*/) {};
        Callback on_back = [] {};
    };

    /// Connects. Throws as `dial` does.
    Uplink(EventLoop& loop, Contact contact, Options options);

    /// Runs the loop until `stop`. Throws Lost.
    void run(Connection::OnPacket on_packet);
    /// No packet is delivered after this.
    void stop();
    /// Never blocks. While the coordinator is away, packets wait.
    void send(const Packet& packet);
    /// Outside the session: it is not counted, and is lost while the coordinator is away.
    void send_aside(const Packet& packet);

    bool is_away() const { return connection_ == nullptr; }
    /// Has only the address that answered: another may lead to some other host.
    const Contact& contact() const { return contact_; }
    const std::string& token() const { return token_; }
    const Attached& terms() const { return terms_; }

private:
    void listen();
    void receive(const Packet& packet);
    void confirm(uint64_t count);
    void send_receipt(bool wants_answer);
    void watch_silence();
    void await_return();

    EventLoop& loop_;
    Contact contact_;
    Options options_;
    std::string token_;
    Attached terms_;
    std::unique_ptr<Connection> connection_;
    Connection::OnPacket on_packet_;
    bool is_stopped_ = false;

    std::deque<std::string> unconfirmed_;
    uint64_t confirmed_ = 0;
    uint64_t received_ = 0;
    size_t bytes_since_receipt_ = 0;

    Watch questions_;
    Duration silence_{};
};

}  // namespace ductile::io
