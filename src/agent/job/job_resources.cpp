// What a job's processes are told of their slots: the resource map, and their variables.

#include <algorithm>

#include "agent/job/local_job.hpp"
#include "base/error.hpp"

namespace ductile::agent {

void LocalJob::handle(const ResourcesGranted& granted) {
    try {
        map_.stage(granted.map);
        map_.publish();
    } catch (const Error& error) {
        // The hold will fail in the same way, and drop the resize.
        node_.send(MemberWarned{.job = id_, .topic = "resource map", .text = error.what()});
    }
}

void LocalJob::stage_map(int epoch, const Seats& seats) { map_.stage(map_of(spec_.name, epoch, seats, threads())); }

void LocalJob::publish_map() {
    try {
        map_.publish();
    } catch (const Error& error) {
        node_.send(MemberWarned{.job = id_, .topic = "resource map", .text = error.what()});
    }
}

void LocalJob::describe_slots(const Member& member, Variables& variables) const {
    for (const auto& [name, path] : map_.variables()) variables[name] = path;
    const Variables& own = spec_.groups.at(member.seat.group).environment;
    if (spec_.shape.threads > 0 && !own.contains("OMP_NUM_THREADS")) {
        variables["OMP_NUM_THREADS"] = std::to_string(spec_.shape.threads);
    }
    if (!is_plain()) return;

    // A program that links libductile then runs as it does without a launcher.
    variables.erase(link::descriptor_variable);
    variables["DUCTILE_INDEX"] = std::to_string(member.seat.index.value_or(0));
    variables["DUCTILE_COUNT"] = std::to_string(plain_.count);
    variables["DUCTILE_SLOTS"] = std::to_string(plain_.slots_each);
    if (spec_.activation == Activation::spreadsingle) {
        variables.emplace("OMP_NUM_THREADS", std::to_string(plain_.slots_each));
    }
}

}  // namespace ductile::agent
