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
    bool is_asking() const { return own_.asks != 0; }
    /// For a side that is willing.
    void answer();
    bool owes_roll_call() const { return is_agreed() && needs_roll_call() && !own_.is_present; }
    void say_present();
    bool has_begun() const { return is_agreed() && (!needs_roll_call() || peer_.is_present || peer_has_finished()); }
    /// The peer counts on this side to stay.
    bool is_bound() const { return own_.calls || has_promised(); }

    /// The exchange is over once both sides have said this.
    void say_goodbye();
    bool has_heard_goodbye() const { return goodbyes_heard_ >= goodbyes_said_; }

private:
    using Number = uint64_t;  ///< Of a side's questions, from 1.
    enum class Word : char { call, ask, knock, offer, withdraw, promise, present, goodbye };
    /// What a side has said about the next exchange.
    struct Stance {
        bool calls = false;
        bool wants_roll_call = false;
        bool is_present = false;
        bool offers = false;  ///< Noted only of the peer.
        Number asks = 0;
        Number promises = 0;
    };

    /// A peer that only sends may be through with an exchange before this side has heard it call.
    bool peer_has_finished() const { return goodbyes_heard_ > goodbyes_said_; }
    bool peer_has_called() const { return peer_.calls || peer_has_finished(); }
    bool is_answered() const { return own_.asks != 0 && peer_.promises == own_.asks; }
    bool has_promised() const { return own_.promises != 0 && (own_.promises == peer_.asks || peer_has_finished()); }
    bool is_agreed() const { return peer_has_called() || is_answered(); }
    bool needs_roll_call() const { return own_.wants_roll_call || (peer_.wants_roll_call && !peer_has_finished()); }
    void say_call(bool wants_roll_call);
    void put_question(Word word);
    void say(Word word, Number number = 0);
    void hear(Word word, Number number);

    Descriptor socket_;
    std::string unread_;
    bool is_broken_ = false;
    Stance own_;
    Stance peer_;
    bool knocks_ = false;
    bool peer_knocks_ = false;
    Number last_question_ = 0;
    Time parted_{};
    uint64_t goodbyes_said_ = 0;
    uint64_t goodbyes_heard_ = 0;
};

}  // namespace ductile::client
