#include "core/input_relay.hpp"

#include <utility>

namespace ductile::core {

void InputRelay::deliver_to(const std::string& node) {
    node_ = node;
    pump();
}

void InputRelay::recall_from(MemberId member) {
    recalled_ = member;
    node_.reset();
}

void InputRelay::forget(MemberId member) {
    if (recalled_ == member) receive(InputReturned{job_});
}

void InputRelay::receive(const Input& input) {
    waiting_ += input.data;
    ends_ = ends_ || input.ends;
    client_waits_ = true;
    pump();
}

void InputRelay::receive(const InputTaken& /*taken*/) {
    in_flight_ = false;
    pump();
}

void InputRelay::receive(const InputReturned& returned) {
    if (!recalled_) return;
    recalled_.reset();
    take_back(returned.data);
}

void InputRelay::take_back(const std::string& unread) {
    waiting_.insert(0, unread);
    in_flight_ = false;
    end_sent_ = false;
    context_.touch();
    pump();
}

void InputRelay::pump() {
    if (!node_ || recalled_ || in_flight_) return;
    if (!waiting_.empty() || ends_ != end_sent_) {
        context_.send(NodeNames{*node_}, Input{job_, std::exchange(waiting_, {}), ends_});
        end_sent_ = ends_;
        in_flight_ = true;
    } else if (std::exchange(client_waits_, false)) {
        context_.send(client_, InputTaken{job_});
    }
}

}  // namespace ductile::core
