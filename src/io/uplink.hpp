#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "io/connection.hpp"
#include "io/contact.hpp"
#include "io/session_messages.hpp"

namespace ductile::io {

/// An agent's or a command's link to its coordinator. It notices when that is dead or silent. As a session
/// (io/session_messages.hpp), it waits for the coordinator's return and goes on where it was.
///
/// An agent's can be moved to a parent, another agent that passes its packets on. Whatever goes wrong there, it comes
/// back to the coordinator, so no agent depends on another.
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
        /// Told before packets are sent again on another connection, and when there is none for now.
        Callback on_break = [] {};
        /// Sees each packet first, and gives what of it is for this session.
        std::function<std::optional<Packet>(const Packet&)> sift = [](const Packet& packet) { return packet; };
        /// Gives a Receipt its way, where a parent and not the coordinator would get it.
        std::function<void(const Receipt&)> pass_receipt;
    };
    struct Move {
        int node = 0;
        int parent = 0;
        Contact contact;
        Duration patience{};  ///< With the parent's silence.
        std::function<void(const std::string& cause)> on_failed;
    };

    /// Connects. Throws as `dial` does.
    Uplink(EventLoop& loop, Contact contact, Options options);

    /// Runs the loop until `stop`. Throws Lost.
    void run(Connection::OnPacket on_packet);
    /// No packet is delivered after this.
    void stop();
    /// Never blocks. While the coordinator is away, packets wait.
    void send(const Packet& packet);
    /// The two halves of that, for a packet that travels in an envelope.
    void keep(const Packet& packet) { unconfirmed_.push_back(to_frames(packet)); }
    /// It is not counted, and is lost while the coordinator is away.
    void send_aside(const Packet& packet);
    /// Does nothing unless it links to the coordinator itself.
    void move(Move move);

    bool is_away() const { return connection_ == nullptr; }
    bool has_parent() const { return parent_patience_.has_value(); }
    Duration silence() const { return silence_; }
    /// Has only the address that answered: another may lead to some other host.
    const Contact& contact() const { return contact_; }
    const std::string& token() const { return token_; }
    const Attached& terms() const { return terms_; }

private:
    void attach(std::unique_ptr<Connection> connection, const Move* move);
    void listen();
    void leave();
    void receive(const Connection* from, const Packet& packet);
    void establish(const Attached& terms);
    void take(const Packet& packet);
    void confirm(uint64_t count);
    void send_receipt(bool wants_answer);
    void watch_silence();
    void await_return();
    void go_to_parent(const Move& move);

    EventLoop& loop_;
    Contact contact_;
    Options options_;
    std::string token_;
    Attached terms_;
    std::unique_ptr<Connection> connection_;  ///< The latest, which gets all that is sent.
    /// Open until the coordinator has answered on the latest: it takes an agent whose connection closes for dead.
    std::vector<std::unique_ptr<Connection>> earlier_;
    const Connection* established_;  ///< The last on which it has answered, and so the one to believe.
    int attempt_ = 0;
    std::optional<Duration> parent_patience_;
    std::optional<Move> move_;
    Connection::OnPacket on_packet_;
    bool is_stopped_ = false;

    std::deque<std::string> unconfirmed_;
    uint64_t confirmed_ = 0;
    uint64_t received_ = 0;
    uint64_t received_at_attach_ = 0;
    uint64_t repeated_ = 0;  ///< Packets yet to come that an earlier connection has brought meanwhile.
    uint64_t last_receipt_ = 0;
    int questions_since_receipt_ = 0;
    size_t bytes_since_receipt_ = 0;

    Watch questions_;
    Duration silence_{};
};

}  // namespace ductile::io
