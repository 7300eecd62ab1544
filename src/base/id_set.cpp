#include "base/id_set.hpp"

#include <algorithm>

namespace ductile {

IdSet::IdSet(std::initializer_list<int> ids) {
    for (const int id : ids) insert(id);
}

std::vector<IdSet::Run>::const_iterator IdSet::reaching(int id) const {
    return std::partition_point(runs_.begin(), runs_.end(), [id](const Run& run) { return run.end() <= id; });
}

void IdSet::insert(Run run) {
    if (run.count <= 0) return;
    const auto from = reaching(run.first - 1);
    auto to = from;
    for (; to != runs_.end() && to->first <= run.end(); ++to) {
        const int first = std::min(run.first, to->first);
        run = {first, std::max(run.end(), to->end()) - first};
    }
    if (from == to) {
        runs_.insert(from, run);
    } else {
        *(runs_.erase(from + 1, to) - 1) = run;
    }
}

bool IdSet::erase(int id) {
    const auto run = runs_.begin() + (reaching(id) - runs_.begin());
    if (run == runs_.end() || run->first > id) return false;
    const Run below{run->first, id - run->first};
    *run = {id + 1, run->end() - id - 1};
    if (run->count > 0) {
        if (below.count > 0) runs_.insert(run, below);
    } else if (below.count > 0) {
        *run = below;
    } else {
        runs_.erase(run);
    }
    return true;
}

IdSet& IdSet::operator|=(const IdSet& other) {
    for (const Run& run : other.runs_) insert(run);
    return *this;
}

IdSet& IdSet::operator-=(const IdSet& other) {
    if (other.empty()) return *this;
    // Only the runs within the other's span change.
    const auto from = reaching(other.runs_.front().first);
    auto to = from;
    std::vector<Run> kept;
    for (; to != runs_.end() && to->first < other.runs_.back().end(); ++to) {
        int first = to->first;
        for (auto cut = other.reaching(first); cut != other.runs_.end() && cut->first < to->end(); ++cut) {
            if (cut->first > first) kept.push_back({first, cut->first - first});
            first = cut->end();
        }
        if (first < to->end()) kept.push_back({first, to->end() - first});
    }
    runs_.insert(runs_.erase(from, to), kept.begin(), kept.end());
    return *this;
}

IdSet operator&(const IdSet& one, const IdSet& other) {
    const bool is_shorter = one.runs_.size() <= other.runs_.size();
    const IdSet& longer = is_shorter ? other : one;
    IdSet both;
    for (const IdSet::Run& run : (is_shorter ? one : other).runs_) {
        for (auto met = longer.reaching(run.first); met != longer.runs_.end() && met->first < run.end(); ++met) {
            const int first = std::max(run.first, met->first);
            both.runs_.push_back({first, std::min(run.end(), met->end()) - first});
        }
    }
    return both;
}

bool IdSet::contains(int id) const {
    const auto run = reaching(id);
    return run != runs_.end() && run->first <= id;
}

size_t IdSet::size() const {
    size_t total = 0;
    for (const Run& run : runs_) total += static_cast<size_t>(run.count);
    return total;
}

}  // namespace ductile
