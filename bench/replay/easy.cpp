#include <algorithm>
#include <list>
#include <map>

#include "schedulers.hpp"

namespace ductile::replay {
namespace {

class Easy {
public:
    explicit Easy(const Trace& trace) : jobs_(trace.jobs), free_(trace.slots), outcomes_(jobs_.size()) {}

    std::vector<Outcome> run() {
        for (size_t next = 0; next < jobs_.size() || !running_.empty();) {
            const bool arrives =
                next < jobs_.size() && (running_.empty() || jobs_[next].arrival < running_.begin()->first);
            now_ = arrives ? jobs_[next].arrival : running_.begin()->first;
            for (; !running_.empty() && running_.begin()->first <= now_; running_.erase(running_.begin())) {
                free_ += jobs_[running_.begin()->second].size;
            }
            for (; next < jobs_.size() && jobs_[next].arrival <= now_; ++next) queue_.push_back(next);
            for (; !queue_.empty() && jobs_[queue_.front()].size <= free_; queue_.pop_front()) start(queue_.front());
            if (!queue_.empty()) backfill();
        }
        return outcomes_;
    }

private:
    void start(size_t job) {
        free_ -= jobs_[job].size;
        outcomes_[job] = {.start = now_, .end = now_ + jobs_[job].run_time};
        running_.emplace(outcomes_[job].end, job);
    }

    void backfill() {
        std::map<double, int> released;
        for (const auto& [end, job] : running_) released[outcomes_[job].start + jobs_[job].estimate] += jobs_[job].size;
        // The first job is promised a start at `shadow`, when `extra` slots will be left over beside it.
        double shadow = now_;
        int extra = free_ - jobs_[queue_.front()].size;
        for (auto release = released.begin(); extra < 0; ++release) {
            shadow = release->first;
            extra += release->second;
        }
        std::erase_if(queue_, [&](size_t job) {
            const int beyond_shadow = now_ + jobs_[job].estimate <= shadow ? 0 : jobs_[job].size;
            if (jobs_[job].size > free_ || beyond_shadow > extra) return false;
            extra -= beyond_shadow;
            start(job);
            return true;
        });
    }

    const std::vector<TraceJob>& jobs_;
    int free_;
    std::vector<Outcome> outcomes_;
    double now_ = 0;
    std::list<size_t> queue_;
    std::multimap<double, size_t> running_;  ///< By their real end.
};

}  // namespace

std::vector<Outcome> run_easy(const Trace& trace) { return Easy(trace).run(); }

}  // namespace ductile::replay
