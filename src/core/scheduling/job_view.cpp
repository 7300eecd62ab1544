#include "core/scheduling/job_view.hpp"

namespace ductile::core {
namespace {

const NodeLimits& limits_of(const Job& job) {
    static const NodeLimits none;
    const auto* spawned = std::get_if<SpawnOrigin>(&job.origin);
    return spawned != nullptr ? spawned->limits : none;
}

}  // namespace

JobView::JobView(const Context& context, const Job& job)
    : pool(context.pool()),
      rivals(job.spec.shape.exclusive ? context.started_jobs() : context.demanding_jobs()),
      id(job.id),
      spec(job.spec),
      geometry(job.geometry),
      state(context.job(job.id)),
      avoided(job.backoff.avoided),
      limits(limits_of(job)) {}

}  // namespace ductile::core
