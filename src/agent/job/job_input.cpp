#include "agent/job/job_input.hpp"

#include <algorithm>
#include <utility>

namespace ductile::agent {

Descriptor JobInput::open(Member& member, uint64_t from, uint64_t to) {
    member.input = std::make_unique<InputPipe>(node_.loop(), from, to, [this, id = member.seat.member](uint64_t at) {
        node_.send(InputWanted{job_, node_.name(), id, at});
    });
    return member.input->read_end();
}

void JobInput::handle(const InputRead& read) {
    position_ = read.position;
    serve_heir();
}

bool JobInput::hear(Member& member, const Packet& packet) {
    using Moment = link::InputRead::Moment;
    if (const auto take = packet.as<link::TakeInput>()) {
        heir_has_file_ = take->has_file;
        heir_ = member.seat.member;
        serve_heir();
        return true;
    }
    const auto read = packet.as<link::InputRead>();
    if (!read) return false;
    if (member.input || read->position_in_file) {
        const uint64_t taken = member.input ? member.input->position() : 0;
        member.input_position = read->position_in_file.value_or(taken - std::min(taken, read->unread));
        if (read->moment != Moment::snapshot) {
            node_.send(InputRead{job_, member.input_position, read->moment == Moment::first_epoch});
        }
        if (read->moment == Moment::leaving) {
            member.input.reset();
            member.input_position = 0;
        }
    }
    member.link->send(link::Pass{});
    return true;
}

void JobInput::serve_heir() {
    if (!position_ || !heir_ || !members_.contains(*heir_)) return;
    Member& heir = members_.at(*std::exchange(heir_, std::nullopt));
    if (heir_has_file_)
        return heir.link->send(link::InputRead{.position_in_file = std::exchange(position_, std::nullopt)});
    std::vector<Descriptor> input;
    input.push_back(open(heir, *std::exchange(position_, std::nullopt)));
    heir.link->send(link::Pass{}, std::move(input));
}

}  // namespace ductile::agent
