#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "base/duration.hpp"

namespace ductile::link {

/// What the ranks 0 of two coupled worlds say to each other around their exchanges. Nothing here blocks.
///
/// This does not go through MPI, where a message to a process that has gone can end the sender, and one that is never
/// received cannot be taken back. So MPI is used only while both worlds are known to be there.
///
/// A side that wants an exchange *asks*, and may *withdraw*. A question can outlive its job, whose death is known only
/// later. So when both ask, each has a roll call of its ranks and answers that all are *present*. Only on that answer
/// does a side *promise* to stay until the other has promised or withdrawn. The exchange begins with both promises.
///
/// Right after an exchange all ranks are known to live. A side that will wait for any time then *calls* instead of
/// asking, and the exchange begins as soon as the other does too.
///
/// A server *offers*, which is to ask, except that another server does not answer. It offers to a side that asks, and
/// to one that has ever *knocked* because it has no time to speak first.
class Line {
public:
    enum class Manner : char { untimed, timed, serving };

    explicit Line(Descriptor socket) : socket_(std::move(socket)) {}

    int fd() const { return socket_.get(); }
    /// Takes in what has come.
    void listen();
    bool is_broken() const { return is_broken_; }

    /// Repeating one of these says nothing.
    void ask(Manner manner);
    void withdraw();
    void knock();
    /// Asks, and says whatever else is due. `roll_call` returns when all ranks of this side have answered.
    void negotiate(Manner manner, const std::function<void()>& roll_call);

    bool is_asking() const { return own_.asks != 0; }
    /// The peer asks, and has not left an answer overdue.
    bool is_asked() const { return peer_.asks != 0 && !is_silent(); }
    /// By a peer that names this side.
    bool is_wanted() const { return is_asked() && !peer_.offers; }
    bool has_answered() const { return own_.present_for != 0 && own_.present_for == peer_.asks; }
    /// The peer counts on this side to stay.
    bool is_bound() const { return own_.calls || has_promised() || peer_has_finished(); }
    bool has_begun() const;

    /// The exchange is over once both sides have said this.
    void say_goodbye();
    bool has_heard_goodbye() const { return goodbyes_heard_ >= goodbyes_said_; }

private:
    /// A peer that takes longer over its answer holds nobody up any more, until it speaks again.
    static constexpr Duration first_answering_time = std::chrono::seconds(1);

    using Number = uint64_t;  ///< Of a side's questions, from 1.
    enum class Word : char { call, ask, offer, knock, withdraw, stay, present, promise, goodbye };
    /// What a side has said since its latest question.
    struct Stance {
        Number asks = 0;
        bool calls = false;
        bool offers = false;  ///< Noted only of the peer.
        Number present_for = 0;
        Number promises = 0;
    };

    /// A peer that only sends may be through with an exchange before this side has begun it.
    bool peer_has_finished() const { return goodbyes_heard_ > goodbyes_said_; }
    bool has_promised() const { return own_.promises != 0 && own_.promises == peer_.asks; }
    bool is_silent() const;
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
    std::optional<Time> answer_awaited_since_;
    Duration answering_time_ = first_answering_time;
    Time parted_{};
    uint64_t goodbyes_said_ = 0;
    uint64_t goodbyes_heard_ = 0;
};

}  // namespace ductile::link
