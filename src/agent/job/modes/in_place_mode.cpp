#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "agent/job/equipment.hpp"
#include "agent/job/modes/epoch_mode.hpp"
#include "agent/mpi/world_label.hpp"
#include "base/error.hpp"

namespace ductile::agent {
namespace {

/// `--mode in-place`: a rank keeps its process, and enters one world after another.
class InPlaceMode final : public EpochMode {
public:
    using EpochMode::EpochMode;

    bool hear(Member& member, const Packet& packet) override {
        if (packet.is<link::Left>()) member.retire_worlds(0);
        if (!packet.is<link::Join>() && !packet.is<link::Found>()) return false;
        const bool wants_world = packet.is<link::Join>();
        if (!is_in_mpi(member)) {
            let_on(member, wants_world);
            return true;
        }
        // PMIx_Finalize stops waiting for an agent that is stalled, and its message can then be overtaken.
        doubted_[member.seat.member] = job_.node.loop.after(finalize_lag, [this, id = member.seat.member, wants_world] {
            if (Member* late = job_.find(id)) let_on(*late, wants_world);
        });
        return true;
    }

private:
    static constexpr Duration finalize_lag = std::chrono::seconds(1);

    void let_on(Member& member, bool wants_world) {
        if (is_in_mpi(member)) {
            job_.fail(member.seat.member, 1,
                      "has an MPI session open outside its epochs, so MPI cannot be started again in its process; call "
                      "MPI_Session_init and MPI_Session_finalize inside the ductile_next_epoch loop, or run with "
                      "--mode handover");
        } else if (wants_world) {
            join_next_world(member);
        } else {
            member.link->send(link::Pass{});
        }
    }

    /// MPI_Initialized and MPI_Finalized know nothing of sessions, but a launcher does.
    static bool is_in_mpi(Member& member) {
        if (!member.entered_worlds.empty()) member.entered_worlds.back()->catch_up(member.seat.member);
        return member.mpi == MpiState::initialized;
    }

    Worlds prepare(const PlannedResize& resize) override {
        const auto count_here = [this](const Seats& seats) {
            return static_cast<int>(
                std::ranges::count_if(seats, [this](const Seat& seat) { return job_.is_here(seat); }));
        };
        Worlds worlds;
        const int in_between = count_here(*resize.between);
        const int in_after = count_here(*resize.after);
        if (in_between > 0)
            worlds.push_back(std::make_shared<World>(job_, fmt::format("{}-between", resize.round), resize.between, 0));
        if (in_after > 0) {
            const int leaving = std::max({count_here(*resize.before), in_between, in_after}) - in_after;
            worlds.push_back(std::make_shared<World>(job_, world_label("round", resize.round), resize.after, leaving));
        }
        return worlds;
    }

    void wake(const PlannedResize& resize, const Worlds& worlds, const Packet& cross) override {
        for (auto& [id, member] : job_.members) {
            member.standing.size = static_cast<int>(resize.after->size());
            for (const auto& world : worlds) {
                if (world->has(id)) member.next_worlds.push_back(world);
            }
            if (member.is_newcomer && !member.next_worlds.empty()) {
                member.is_newcomer = false;
                member.link->send(cross);
            }
        }
    }

    void join_next_world(Member& member) {
        const MemberId id = member.seat.member;
        if (member.is_newcomer && !member.milestone && member.entered_worlds.empty()) {
            member.next_worlds.push_back(
                std::make_shared<World>(job_, fmt::format("rehearsal-{}", id), share({member.seat}), 0));
        }
        if (member.next_worlds.empty()) throw Error("it asked for a world that it has no part in");
        World::Admission admission = member.enter(member.next_worlds.front());
        if (!member.is_newcomer) member.rank = member.next_worlds.back()->rank_of(id);
        member.next_worlds.pop_front();
        if (!member.is_newcomer) member.standing.rank = member.rank;
        describe_standing(job_, member.standing, admission.variables);

        link::Enter enter{.environment = std::move(admission.variables)};
        // A rehearsal learns what the node has, which settings could hide.
        if (!member.is_newcomer) enter.tuning = member.tuning;
        std::vector<Descriptor> descriptors;
        enter.has_pmi_socket = static_cast<bool>(admission.pmi_socket);
        if (enter.has_pmi_socket) descriptors.push_back(std::move(admission.pmi_socket));
        member.link->page().limit.store(link::Page::open);
        member.link->send(enter, std::move(descriptors));
    }

    std::map<MemberId, io::Watch> doubted_;
};

}  // namespace

std::unique_ptr<ResizeMode> make_in_place_mode(LocalJob& job) { return std::make_unique<InPlaceMode>(job); }

}  // namespace ductile::agent
