// A rank without MPI, so that hundreds fit on one machine. It says to its agent what libductile says, and enters each
// world over PMI-1: it publishes an address, passes two barriers and reads its neighbours' addresses. Its snapshots are
// empty.

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "link/channel.hpp"
#include "link/messages.hpp"
#include "link/page.hpp"
#include "link/snapshot_messages.hpp"
#include "snapshot/piece.hpp"

namespace ductile {
namespace {

/// A resize waits for the end of a step. With shorter ones, merely waking 256 ranks would take much of a processor.
constexpr Duration step_time = std::chrono::milliseconds(50);
constexpr size_t address_bytes = 200;

int number_from(const char* name) {
    const char* value = std::getenv(name);
    if (value == nullptr) throw Error(std::string(name) + " is not set; start this with ductile run");
    return std::stoi(value);
}

class PmiWorld {
public:
    PmiWorld(Descriptor socket, int rank, int size) : socket_(std::move(socket)) {
        ask("init pmi_version=1 pmi_subversion=1");
        ask("get_maxes");
        ask("get_appnum");
        name_ = field(ask("get_my_kvsname"), "kvsname");
        put("address-" + std::to_string(rank), address_of(rank));
        if (rank == 0) put("start", std::to_string(monotonic_now().count()));
        ask("barrier_in");
        for (const int neighbour : {(rank + 1) % size, (rank + size - 1) % size}) {
            if (get("address-" + std::to_string(neighbour)) != address_of(neighbour)) throw Error("a wrong address");
        }
        start_ = Time(std::stoll(get("start")));
        ask("barrier_in");
    }

    /// The same for all ranks, which share a clock. Counting steps from it keeps them in lock step.
    Time start() const { return start_; }
    void finalize() { ask("finalize"); }

private:
    std::string address_of(int rank) const {
        std::string address = std::to_string(rank) + "@" + name_;
        address.resize(address_bytes, 'x');
        return address;
    }

    static std::string field(const std::string& line, const std::string& name) {
        for (const std::string_view word : split_words(line)) {
            if (word.starts_with(name + "=")) return std::string(word.substr(name.size() + 1));
        }
        throw Error("no " + name + " in the PMI answer " + line);
    }

    std::string ask(const std::string& command) {
        const std::string request = "cmd=" + command + "\n";
        if (write(socket_.get(), request.data(), request.size()) != std::ssize(request)) throw_errno("PMI");
        std::string answer;
        for (std::array<char, 2048> buffer{}; !answer.ends_with('\n');) {
            const ssize_t count = read(socket_.get(), buffer.data(), buffer.size());
            if (count <= 0) throw Error("the PMI socket closed");
            answer.append(buffer.data(), static_cast<size_t>(count));
        }
        return answer;
    }

    void put(const std::string& key, const std::string& value) {
        ask("put kvsname=" + name_ + " key=" + key + " value=" + value);
    }
    std::string get(const std::string& key) { return field(ask("get kvsname=" + name_ + " key=" + key), "value"); }

    Descriptor socket_;
    std::string name_;
    Time start_{};
};

class Rank {
public:
    Rank() : channel_(Descriptor(number_from(link::descriptor_variable))) {
        const link::Delivery delivery = ask(link::Hello{});
        welcome_ = expect<link::Welcome>(delivery);
        page_ = link::map_page(delivery.descriptors.at(0));
    }

    /// Until it leaves the job.
    void run() {
        if (welcome_.role == link::Role::trial) return channel_.send(link::Ready{});
        link::Running times;
        std::optional<link::Cross> crossing;
        if (welcome_.roster.empty()) {
            enter_next_world();
            leave_world();
            crossing = expect<link::Cross>(ask(link::Ready{}));
        } else {
            world_.emplace(Descriptor(number_from("PMI_FD")), number_from("PMI_RANK"), number_from("PMI_SIZE"));
        }
        for (bool more = welcome_.restores; more;) more = expect<link::Pieces>(ask(link::FetchPieces{})).more;
        while (!crossing || cross(*crossing, times)) {
            page_->calls = 0;
            channel_.send(times);
            crossing = compute(times);
            if (!crossing) break;
        }
        leave_world();
        channel_.send(link::Left{});
    }

private:
    link::Delivery ask(const Packet& packet, std::vector<Descriptor> files = {}) {
        const Time deadline = monotonic_now() + std::chrono::minutes(5);
        channel_.send(packet, std::move(files));
        std::optional<link::Delivery> answer = channel_.receive_until(deadline);
        if (!answer) throw Error("the agent did not answer " + packet.kind());
        return std::move(*answer);
    }

    template <Record R>
    static R expect(const link::Delivery& delivery) {
        if (auto record = delivery.packet.as<R>()) return std::move(*record);
        throw Error("the agent sent " + delivery.packet.kind() + " out of turn");
    }

    /// Nothing when the job is suspended.
    std::optional<link::Cross> compute(link::Running& times) {
        for (uint64_t call = 1;; ++call) {
            std::this_thread::sleep_for(world_.value().start() + static_cast<int64_t>(call) * step_time -
                                        monotonic_now());
            page_->calls = call;
            if (call <= page_->limit) continue;
            const Time arrival = monotonic_now();
            link::Delivery answer = ask(link::Arrive{.call = call});
            if (const auto vet = answer.packet.as<link::Vet>()) answer = ask(link::Vetted{vet->round});
            times.agree = monotonic_now() - arrival;
            if (const auto order = answer.packet.as<link::TakeSnapshot>()) answer = save(order->number);
            if (answer.packet.is<link::Suspend>()) return std::nullopt;
            if (!answer.packet.is<link::Pass>()) return expect<link::Cross>(answer);
        }
    }

    /// For a suspension in the first epoch.
    link::Delivery save(int number) {
        const std::string piece = snapshot::head_of({.snapshot = number,
                                                     .group = welcome_.groups.front(),
                                                     .rank = number_from("PMI_RANK"),
                                                     .size = number_from("PMI_SIZE")});
        std::vector<Descriptor> files;
        files.emplace_back(memfd_create("piece", 0));
        if (write(files[0].get(), piece.data(), piece.size()) != std::ssize(piece)) throw_errno("cannot save a piece");
        return ask(link::Saved{.number = number}, std::move(files));
    }

    /// False for a leaver.
    bool cross(const link::Cross& crossing, link::Running& times) {
        const Time begin = monotonic_now();
        if (!crossing.between.empty()) enter_next_world();
        for (const link::Member& member : crossing.after) {
            if (member.id != welcome_.self.id) continue;
            enter_next_world();
            times.renew = monotonic_now() - begin;
            return true;
        }
        leave_world();
        return false;
    }

    void enter_next_world() {
        leave_world();
        link::Delivery delivery = ask(link::Join{});
        const auto variables = expect<link::Enter>(delivery).environment;
        world_.emplace(std::move(delivery.descriptors.at(0)), std::stoi(variables.at("PMI_RANK")),
                       std::stoi(variables.at("PMI_SIZE")));
    }

    void leave_world() {
        if (world_) world_->finalize();
        world_.reset();
    }

    link::Channel channel_;
    link::Welcome welcome_;
    link::SharedPage page_;
    std::optional<PmiWorld> world_;
};

}  // namespace
}  // namespace ductile

int main() {
    try {
        ductile::Rank().run();
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "stand_in_rank: %s\n", error.what());
        return 1;
    }
}
