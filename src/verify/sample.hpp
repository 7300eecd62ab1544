#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "snapshot/piece.hpp"
#include "snapshot/verifying.hpp"
#include "verify/array.hpp"

namespace ductile::verify {

using snapshot::Step;

/// Throws Error.
snapshot::MappedFile map_file(const std::string& path);

/// What all ranks of a run had at one step. In a job of several groups, names are GROUP/NAME.
class Sample {
public:
    Sample(const std::string& run_folder, Step step);
    Sample(const Sample&) = delete;
    Sample& operator=(const Sample&) = delete;

    /// False where some rank did not get that far. It then has no names.
    bool is_complete() const { return is_complete_; }
    /// Why a rank's data could not have crossed at this step; or empty.
    const std::string& error() const { return error_; }

    std::vector<std::string> names() const;
    bool has(const std::string& name) const { return parts_.contains(name); }
    Array array(const std::string& name) const { return assemble(parts_.at(name)); }
    size_t placement(const std::string& name) const { return placement_of(parts_.at(name)); }
    size_t bytes(const std::string& name) const;
    const std::deque<snapshot::RankSample>& ranks() const { return ranks_; }

private:
    bool read_rank(const std::string& path);
    void check_shapes();

    std::vector<snapshot::MappedFile> files_;
    std::deque<snapshot::RankSample> ranks_;
    std::vector<std::string_view> buffers_;
    std::map<std::string, std::vector<Part>> parts_;
    std::string error_;
    bool is_complete_ = false;
};

}  // namespace ductile::verify
