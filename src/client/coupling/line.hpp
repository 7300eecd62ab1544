#pragma once

#include <cstdint>
#include <string>

#include "base/descriptor.hpp"
#include "base/duration.hpp"

namespace ductile::client {

/// What the ranks 0 of two coupled worlds say to each other around their exchanges. Nothing here blocks.
///
/// This does not go through MPI, where a message to a process that has gone can end the sender, and one that is never
/// received cannot be taken back. So MPI is used only while both worlds are known to be there.
///
/// A side that will wait for any time *calls*, and the exchange begins when both have. A side with a time limit only
/// *asks*, and may withdraw. Whoever hears it ask *promises* to stay until it has either called or withdrawn.
/// A side with no time to ask meets only one that has spoken first, which a server does not. So it *knocks*, and from
/// then on a waiting server *offers*. That is to ask, except that another server does not answer it.
///
/// A call can outlive its job, whose death is known only later. So unless both come right after the previous exchange,
/// each side then has a *roll call* of its ranks, and the exchange begins when both have said that all are *present*.
class Line {
public:
    explicit Line(Descriptor socket) : socket_(std::move(socket)) {}

    int fd() const { return socket_.get(); }
    /// Takes in what has come.
    void listen();
    bool is_broken() const { return is_broken_; }

    /// Repeating one of these says nothing.
    void call() { say_call(false); }
    void ask() { put_question(Word::ask); }
    void withdraw();
    void knock();
    /// Says nothing unless the peer has knocked.
    void offer();
    /// By a peer that names this side.
    bool is_wanted() const { return is_agreed() || (peer_.asks != 0 && !peer_.offers); }
    bool is_asking() const { return asks_ != 0; }
    /// For a side that is willing.
    void answer();
    bool owes_roll_call() const { return is_agreed() && needs_roll_call() && !is_present_; }
    void say_present();
    bool has_begun() const { return is_agreed() && (!needs_roll_call() || peer_.is_present || peer_has_finished()); }
    /// The peer counts on this side to stay.
    bool is_bound() const { return calls_ || has_promised(); }

    /// The exchange is over once both sides have said this.
    void say_goodbye();
    bool has_heard_goodbye() const { return goodbyes_heard_ >= goodbyes_said_; }

private:
    using Number = uint64_t;  ///< Of a side's questions, from 1.
    enum class Word : char { call, ask, knock, offer, withdraw, promise, present, goodbye };
    struct Stance {
        bool calls = false;
        bool wants_roll_call = false;
        bool is_present = false;
        bool offers = false;
        Number asks = 0;
        Number promises = 0;
    };

    /// A peer that only sends may be through with an exchange before this side has heard it call.
    bool peer_has_finished() const { return goodbyes_heard_ > goodbyes_said_; }
    bool peer_has_called() const { return peer_.calls || peer_has_finished(); }
    bool is_answered() const { return asks_ != 0 && peer_.promises == asks_; }
    bool has_promised() const { return promised_ != 0 && (promised_ == peer_.asks || peer_has_finished()); }
    bool is_agreed() const { return peer_has_called() || is_answered(); }
    bool needs_roll_call() const { return wants_roll_call_ || (peer_.wants_roll_call && !peer_has_finished()); }
    void say_call(bool wants_roll_call);
    void put_question(Word word);
    void say(Word word, Number number = 0);
    void hear(Word word, Number number);

    Descriptor socket_;
    std::string unread_;
    bool is_broken_ = false;
    bool calls_ = false;
    bool wants_roll_call_ = false;
    bool is_present_ = false;
    Time parted_{};
    bool knocks_ = false;
    Number asks_ = 0;
    Number promised_ = 0;
    Number last_question_ = 0;
    Stance peer_;
    bool peer_knocks_ = false;
    uint64_t goodbyes_said_ = 0;
    uint64_t goodbyes_heard_ = 0;
};

}  // namespace ductile::client
