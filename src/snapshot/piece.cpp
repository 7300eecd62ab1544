#include "snapshot/piece.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "base/binary.hpp"
#include "base/error.hpp"
#include "snapshot/stamp.hpp"

namespace ductile::snapshot {
namespace {

constexpr std::string_view piece_magic = "DUCTPIEC";

/// Whether it has the fields of its layout, which the planner indexes without asking.
bool is_well_formed(const ArrayShape& shape) {
    const bool is_grid = shape.layout == Layout::grid;
    const bool is_matrix = shape.layout == Layout::matrix;
    const bool follows = shape.layout == Layout::ragged || (shape.layout == Layout::block && shape.extent.empty());
    const bool is_linear = shape.is_partition() || (shape.layout == Layout::block && !follows);
    const size_t dims = shape.extent.size();
    const bool has_dims = is_grid ? dims >= 1 && dims <= 3 : dims == (is_matrix ? 2U : 0U) + (is_linear ? 1U : 0U);
    const bool needs_items =
        !shape.is_partition() && shape.layout != Layout::packed && shape.layout != Layout::replicated;
    return has_dims && follows != shape.follows().empty() && shape.item_bytes >= (needs_items ? 1 : 0) &&
           shape.ghost.size() == (is_grid ? dims : 0) && shape.block.size() == (is_matrix ? dims : 0) &&
           shape.max_ranks.size() == (is_grid || is_matrix ? dims : 0) &&
           std::ranges::all_of(shape.ghost, [](int64_t cells) { return cells <= INT32_MAX; });
}

bool are_sound_cuts(const Entry& entry, int size) {
    const std::vector<int64_t>& cuts = entry.cuts;
    if (entry.shape.is_saved()) {
        const auto is_far = [](int64_t index) { return index < -(int64_t{1} << 61) || index > int64_t{1} << 61; };
        if (entry.shape.layout == Layout::saved_ids) return cuts.empty() || cuts.size() == 2;
        return cuts.size() % 2 == 0 && cuts.size() <= 16 && std::ranges::none_of(cuts, is_far);
    }
    return cuts.empty() || (entry.shape.is_partition() && std::ssize(cuts) == size + 1 && cuts.front() == 0 &&
                            cuts.back() == entry.shape.extent[0] && std::ranges::is_sorted(cuts));
}

Description decode_description(std::string_view record) try {
    auto description = binary::read<Description>(record);
    if (!record.empty() || description.rank < 0 || description.rank >= description.size ||
        description.size > max_ranks) {
        binary::throw_garbled();
    }
    for (const auto& [name, entry] : description.entries) {
        if (!is_well_formed(entry.shape) || !are_sound_cuts(entry, description.size)) binary::throw_garbled();
        entry.shape.validate();
    }
    return description;
} catch (const Error&) {
    throw Error("is corrupt: its description makes no sense");
}

int64_t start_of_data(std::string_view head, int64_t bytes) {
    return std::min(aligned(int64_t{stamp_bytes} + std::ssize(stamped_record(piece_magic, head))), bytes);
}

std::string tracks(int rank, const std::string& name, const Tracked& tracked) {
    const std::string who = "rank " + std::to_string(rank);
    const auto found = tracked.find(name);
    if (found == tracked.end()) return who + " does not track \"" + name + '"';
    return who + " tracks \"" + name + "\" as " + found->second;
}

}  // namespace

std::string head_of(const Description& description) {
    std::string record;
    binary::write(record, description);
    std::string head = stamped(piece_magic, record);
    head.resize(aligned(std::ssize(head)));
    return head;
}

MappedFile::MappedFile(int fd) {
    struct stat status {};
    if (::fstat(fd, &status) != 0) throw_errno("cannot read a file of the snapshot");
    size_ = static_cast<size_t>(status.st_size);
    if (size_ == 0) return;
    void* const address = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, fd, 0);
    if (address == MAP_FAILED) throw_errno("cannot map a file of the snapshot");
    mapping_.reset(static_cast<char*>(address), [size = size_](char* data) { ::munmap(data, size); });
}

Description describe_piece(std::string_view head, int64_t bytes, const std::string& name) try {
    Description description = decode_description(stamped_record(piece_magic, head));
    if (description.is_big_endian != Description().is_big_endian) {
        throw Error("comes from a machine with another byte order");
    }
    const int64_t data_bytes = bytes - start_of_data(head, bytes);
    for (const auto& [entry_name, entry] : description.entries) {
        for (const Extent extent : {entry.data, entry.offsets}) {
            if (extent.offset < 0 || extent.offset % alignment != 0 || extent.bytes < 0 ||
                extent.bytes > data_bytes - extent.offset) {
                throw Error("is truncated: it ends before the data of \"" + entry_name + "\" does");
            }
        }
    }
    return description;
} catch (const Error& error) {
    throw Error(name + " " + error.what());
}

Piece::Piece(MappedFile file, const std::string& name)
    : file_(std::move(file)),
      description_(describe_piece(file_.bytes(), std::ssize(file_.bytes()), name)),
      data_(file_.bytes().substr(start_of_data(file_.bytes(), std::ssize(file_.bytes())))) {}

std::string disagreement(int rank, const Tracked& tracked, int other_rank, const Tracked& others) {
    for (const auto& [one, other] : {std::pair(&tracked, &others), std::pair(&others, &tracked)}) {
        for (const auto& [name, words] : *one) {
            if (other->contains(name) && other->at(name) == words) continue;
            return tracks(rank, name, tracked) + ", but " + tracks(other_rank, name, others) +
                   "; all ranks of a group must track the same names and sizes";
        }
    }
    return {};
}

}  // namespace ductile::snapshot
