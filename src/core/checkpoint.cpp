// What lets a coordinator go on after another, or after a time in which it did not run.

#include "base/error.hpp"
#include "core/coordinator_parts.hpp"
#include "core/keeper.hpp"

namespace ductile::core {

void Keeper::save_job(std::string& out, const Job& job) {
    save(out, job);
    binary::write(out, job.wish_.has_value());
    if (job.wish_) save(out, *job.wish_);
    binary::write(out, job.snapshots_.round_.has_value());
    if (job.snapshots_.round_) save(out, *job.snapshots_.round_);
}

void Keeper::load_job(std::string_view& in, Job& job) {
    load(in, job);
    if (binary::read<bool>(in)) load(in, job.wish_.emplace(job.context_, job.id_));
    if (binary::read<bool>(in)) load(in, job.snapshots_.round_.emplace(job.context_, job.id_));
}

std::optional<std::string> Coordinator::checkpoint() const {
    std::string out;
    try {
        binary::write(out, parts_->jobs.size());
        for (const auto& [id, job] : parts_->jobs) {
            binary::write(out, id);
            Keeper::save_job(out, job);
        }
        Keeper::save(out, *parts_);
    } catch (const Keeper::Busy&) {
        return std::nullopt;
    }
    return out;
}

void Coordinator::restore(std::string_view checkpoint) {
    const JobSpec blank{.groups = {{.command = {""}, .sizes = SizeSet::exactly(1)}}};
    for (size_t left = binary::read_length(checkpoint); left > 0; --left) {
        const auto id = binary::read<JobId>(checkpoint);
        Keeper::load_job(checkpoint, parts_->jobs.try_emplace(id, parts_->context, id, blank, 0).first->second);
    }
    // This and the next undo what the blank jobs have recorded and sent.
    Keeper::load(checkpoint, *parts_);
    parts_->context.take_actions();
    if (!checkpoint.empty()) binary::throw_garbled();
}

// The logic's clock stands still during an absence, but wall times and the scheduler's limits run on.

// A coordinator that was only held up was most likely suspended with its batch job, and schedulers do not count that.
void Job::make_up_for(Duration absence, bool was_dead) {
    if (state().phase == JobPhase::waiting && !is_relaunching()) return;
    started_ -= absence;
    if (wall_deadline_ && was_dead) *wall_deadline_ -= absence;
}

void Queue::make_up_for(Duration absence, bool was_dead) {
    if (parent_ends_ && was_dead) *parent_ends_ -= absence;
    helpers_.make_up_for(absence);
}

void Helpers::make_up_for(Duration absence) {
    for (Helper& helper : helpers_) {
        if (helper.expires) *helper.expires -= absence;
    }
    look_soon();
}

}  // namespace ductile::core
