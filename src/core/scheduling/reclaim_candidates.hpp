#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/job/job.hpp"
#include "core/scheduling/policy.hpp"

namespace ductile::core {

/// The groups that could be shrunk at this moment, counted in slots. A job whose shape ties its groups' sizes is one
/// candidate. It lives for one review.
class ReclaimCandidates {
public:
    ReclaimCandidates(Context& context, Jobs& jobs) : context_(context), jobs_(jobs) {}

    void add(const Job& job);
    const std::vector<ReclaimCandidate>& all() const { return candidates_; }

    /// The policy counts slots wherever they are, but a tile or a shape needs them on certain nodes. This gives the
    /// count that the job must apply for, so that what is free, coming and reclaimed then holds those `sizes`; and a
    /// count that cannot be met if no reclaim would do that.
    int demand_of(const Job& job, const std::vector<int>& sizes, Applicant applicant) const;
    /// Shrinks them to the `sizes` of an Admission.
    void reclaim(const std::vector<int>& sizes, const std::string& reason);

private:
    /// The sizes of all groups of each job that has to shrink.
    std::map<JobId, std::vector<int>> by_job(const std::vector<int>& sizes) const;
    SizeSet totals_after(const std::vector<int>& sizes, const Job& job) const;

    Context& context_;
    Jobs& jobs_;
    std::vector<ReclaimCandidate> candidates_;
    std::vector<JobId> owners_;  ///< For each candidate.
};

}  // namespace ductile::core
