// million NODES RANKS MANY: a job on so many modelled nodes, with so many ranks on each, grows and shrinks by one node
// and by MANY. Prints the modelled times, and what one real agent does for the same world.

#include <fmt/core.h>
#include <malloc.h>
#include <sys/resource.h>

#include <cstdlib>
#include <filesystem>

#include "agent/job/local_job.hpp"
#include "base/error.hpp"
#include "model_agent.hpp"
#include "model_coordinator.hpp"
#include "protocol/command_messages.hpp"
#include "protocol/planned_resize.hpp"

namespace ductile::million {
namespace {

constexpr double mebibyte = 1 << 20;

double milliseconds(Span span) { return std::chrono::duration<double, std::milli>(span).count(); }

class ModelPool {
public:
    ModelPool(const std::string& folder, int nodes, int slots) : coordinator_(agenda_, folder) {
        for (NodeId id = 0; id < nodes; ++id) {
            coordinator_.admit(agents_.emplace_back(agenda_, coordinator_, agents_, knowledge_, id));
            agents_.back().join(slots);
            agenda_.run();
        }
        while (coordinator_.arrange()) agenda_.run();
    }

    const JobState& job() const { return coordinator_.state().jobs.at(1); }

    void start(int ranks) {
        const Span began = coordinator_.clock();
        ask(Submit{{.name = "large", .groups = {{.command = {"program"}, .sizes = SizeSet::exactly(ranks)}}}});
        fmt::print("start_ms={}\n", milliseconds(coordinator_.clock() - began));
    }

    /// From the request to its answer, which waits for the exit of the leavers.
    void resize(const std::string& name, int change) {
        const Span began = std::max(agenda_.now(), coordinator_.clock());
        const Span worked = coordinator_.worked();
        const size_t bytes = coordinator_.bytes();
        ask(Resize{.job = "large", .sizes = fmt::format("{:+}", change)});
        fmt::print("{0}_ms={1} {0}_processor_ms={2} {0}_kib={3}\n", name, milliseconds(coordinator_.answered() - began),
                   milliseconds(coordinator_.worked() - worked), (coordinator_.bytes() - bytes) / 1024);
    }

    /// The process's peak, less what the agents hold. Their messages and passing needs count against the coordinator.
    double end_agents_and_give_peak_mib() {
        rusage usage{};
        ::getrusage(RUSAGE_SELF, &usage);
        const size_t with_agents = ::mallinfo2().uordblks;
        agents_.clear();
        return (static_cast<double>(usage.ru_maxrss) * 1024 -
                static_cast<double>(with_agents - ::mallinfo2().uordblks)) /
               mebibyte;
    }

private:
    void ask(const Packet& request) {
        coordinator_.request(request);
        agenda_.run();
    }

    Agenda agenda_;
    ModelCoordinator coordinator_;
    SharedKnowledge knowledge_;
    std::deque<ModelAgent> agents_;
};

/// What an agent does that grows with the job, but for telling its PMI server and its ranks.
void measure_agent(const Seats& seats, int ranks_each) {
    const Packet world = PresentWorld::of(1, 0, seats);
    const Packet hold =
        Hold{.leavers = members_of({seats.end() - ranks_each, seats.end()}), .digest = digest_of(seats)};
    const auto timed = [](const char* name, const auto& work) {
        const Span began = processor_time();
        auto result = work();
        fmt::print("{}_ms={}\n", name, milliseconds(processor_time() - began));
        return result;
    };
    fmt::print("world_bytes={}\n", world.body().size());
    const SharedSeats present = timed("agent_reads", [&] { return share(world.as<PresentWorld>().value().seats); });
    const PlannedResize resize =
        timed("agent_applies", [&] { return apply_hold(hold.as<Hold>().value(), present, Mode::in_place); });
    timed("agent_lays_out", [&] {
        return std::tuple(
            agent::layout_of("world", *resize.after, seats.front().node, 0), map_of("large", 1, *resize.after, 1),
            Packet(link::Cross{1, agent::roster_of(*resize.before), {}, agent::roster_of(*resize.after)}));
    });
}

void measure(const std::string& folder, int nodes, int ranks_each, int many) {
    ModelPool pool(folder, nodes + many, ranks_each);
    pool.start(nodes * ranks_each);
    pool.resize("grow_one", ranks_each);
    pool.resize("shrink_one", -ranks_each);
    pool.resize("grow_many", many * ranks_each);
    pool.resize("shrink_many", -many * ranks_each);
    fmt::print("peak_mib={}\n", pool.end_agents_and_give_peak_mib());
    measure_agent(pool.job().seats, ranks_each);
}

}  // namespace
}  // namespace ductile::million

int main(int argc, char** argv) {
    std::string folder = std::filesystem::temp_directory_path() / "ductile-million-XXXXXX";
    if (argc != 4 || ::mkdtemp(folder.data()) == nullptr) {
        fmt::print(stderr, "usage: million NODES RANKS MANY, with room for the event log in $TMPDIR\n");
        return 2;
    }
    // Or else the party that next needs a large block would pay for what all others have freed.
    ::mallopt(M_MXFAST, 0);
    int status = 0;
    try {
        ductile::million::measure(folder, std::stoi(argv[1]), std::stoi(argv[2]), std::stoi(argv[3]));
    } catch (const std::exception& error) {
        fmt::print(stderr, "million: {}\n", error.what());
        status = 1;
    }
    std::filesystem::remove_all(folder);
    return status;
}
