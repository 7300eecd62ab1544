#include "verify/sample.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/binary.hpp"
#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace ductile::verify {

snapshot::MappedFile map_file(const std::string& path) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) throw_errno("cannot read " + path);
    return snapshot::MappedFile(file.get());
}

Sample::Sample(const std::string& run_folder, Step step) {
    for (int rank = 0; ranks_.empty() || rank < ranks_.front().size; ++rank) {
        if (!read_rank(snapshot::sample_path(run_folder, step, rank))) return;
        if (ranks_.back().error.empty()) continue;
        error_ = fmt::format("on rank {}, {}", rank, ranks_.back().error);
        return;
    }
    is_complete_ = true;
    const bool has_groups = ranks_.front().group != ranks_.back().group;
    for (size_t rank = 0; rank < ranks_.size(); ++rank) {
        const auto take = [&rest = buffers_[rank]](int64_t bytes) {
            return std::exchange(rest, rest.substr(static_cast<size_t>(bytes))).substr(0, static_cast<size_t>(bytes));
        };
        for (const auto& [name, sampled] : ranks_[rank].names) {
            const Part part{&sampled, take(sampled.data_bytes), take(sampled.offsets_bytes)};
            if (sampled.shape.is_partition()) continue;
            parts_[has_groups ? ranks_[rank].group + '/' + name : name].push_back(part);
        }
    }
    check_shapes();
}

// A rank that was killed may have left half a file.
bool Sample::read_rank(const std::string& path) {
    if (!std::filesystem::exists(path)) return false;
    std::string_view rest = files_.emplace_back(map_file(path)).bytes();
    try {
        ranks_.push_back(binary::read<snapshot::RankSample>(rest));
    } catch (const Error&) {
        return false;
    }
    buffers_.push_back(rest);
    int64_t bytes = 0;
    for (const auto& entry : ranks_.back().names) bytes += entry.second.data_bytes + entry.second.offsets_bytes;
    return bytes == std::ssize(rest);
}

void Sample::check_shapes() {
    const auto tracked_by = [this](size_t rank) {
        snapshot::Tracked tracked;
        for (const auto& [name, sampled] : ranks_[rank].names) tracked[name] = sampled.shape.describe();
        return tracked;
    };
    for (size_t rank = 1; rank < ranks_.size() && error_.empty(); ++rank) {
        if (ranks_[rank].group != ranks_[rank - 1].group) continue;
        const auto number = static_cast<int>(rank);
        error_ = snapshot::disagreement(number, tracked_by(rank), number - 1, tracked_by(rank - 1));
    }
    if (!error_.empty()) parts_.clear();
}

size_t Sample::bytes(const std::string& name) const {
    size_t bytes = 0;
    for (const Part& part : parts_.at(name)) bytes += part.data.size();
    return bytes;
}

std::vector<std::string> Sample::names() const {
    std::vector<std::string> names;
    names.reserve(parts_.size());
    for (const auto& entry : parts_) names.push_back(entry.first);
    return names;
}

}  // namespace ductile::verify
