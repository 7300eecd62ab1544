#pragma once

#include <cstddef>
#include <initializer_list>
#include <vector>

#include "base/record.hpp"

namespace ductile {

/// A set of numbers, kept and sent as its runs. Nodes and members are numbered so that a job has few of those, and what
/// is done with a whole set costs by its runs and not by its size.
class IdSet {
public:
    struct Run {
        int first = 0;
        int count = 0;
        DUCTILE_RECORD("run", first, count)

        int end() const { return first + count; }
        bool operator==(const Run&) const = default;
    };

    /// Goes through the numbers in rising order.
    class Iterator {
    public:
        explicit Iterator(std::vector<Run>::const_iterator run) : run_(run) {}
        int operator*() const { return run_->first + offset_; }
        Iterator& operator++() {
            if (++offset_ >= run_->count) *this = Iterator(run_ + 1);
            return *this;
        }
        bool operator==(const Iterator&) const = default;

    private:
        std::vector<Run>::const_iterator run_;
        int offset_ = 0;
    };

    IdSet() = default;
    IdSet(std::initializer_list<int> ids);

    /// Quick for numbers that come in rising order.
    void insert(int id) {
        if (!runs_.empty() && id >= runs_.back().first && id <= runs_.back().end()) {
            if (id == runs_.back().end()) ++runs_.back().count;
        } else {
            insert(Run{id, 1});
        }
    }
    void insert(Run run);
    /// False if it was not there.
    bool erase(int id);
    IdSet& operator|=(const IdSet& other);
    IdSet& operator-=(const IdSet& other);
    friend IdSet operator|(IdSet one, const IdSet& other) { return one |= other; }
    friend IdSet operator-(IdSet one, const IdSet& other) { return one -= other; }
    friend IdSet operator&(const IdSet& one, const IdSet& other);
    bool operator==(const IdSet&) const = default;

    bool contains(int id) const;
    bool empty() const { return runs_.empty(); }
    size_t size() const;
    const std::vector<Run>& runs() const { return runs_; }
    Iterator begin() const { return Iterator(runs_.begin()); }
    Iterator end() const { return Iterator(runs_.end()); }

    DUCTILE_RECORD("id_set", runs_)

private:
    /// The first run that ends after `id`.
    std::vector<Run>::const_iterator reaching(int id) const;

    std::vector<Run> runs_;  ///< In rising order, none empty, with gaps between them.
};

}  // namespace ductile
