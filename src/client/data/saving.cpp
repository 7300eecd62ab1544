#include "client/data/saving.hpp"

#include <algorithm>
#include <functional>

#include "base/text.hpp"

namespace ductile::client {
namespace {

/// Words that differ where the ranks' callbacks have given different boundaries.
std::string boundaries_in_words(const layout::Cuts& cuts) {
    std::vector<std::string> numbers;
    numbers.reserve(cuts.size());
    for (const int64_t cut : cuts) numbers.push_back(std::to_string(cut));
    const std::string list = join(numbers, ", ");
    constexpr size_t longest = 80;
    if (list.size() <= longest) return ", with the boundaries " + list;
    return ", with boundaries whose hash is " + std::to_string(std::hash<std::string>{}(list));
}

snapshot::Tracked tracked_in_words(const Registry& registry) {
    snapshot::Tracked tracked;
    for (const auto& [name, object] : registry.objects()) {
        std::string& words = tracked[name] = object->shape().describe();
        if (object->shape().layout == Layout::chosen_partition) words += boundaries_in_words(object->cuts());
        if (object->is_constant()) words += ", constant";
    }
    return tracked;
}

/// The piece has the bytes of either all constant names or all others. Its parts last only as long as the call of
/// `use`.
template <class Use>
auto with_piece(const Registry& registry, snapshot::Description description, Use use) {
    PieceFile::Parts parts(1);
    int64_t offset = 0;
    const auto add = [&](const Buffer& buffer) {
        parts.emplace_back(buffer.data(), static_cast<size_t>(buffer.size()));
        return snapshot::Extent{std::exchange(offset, offset + snapshot::aligned(buffer.size())), buffer.size()};
    };
    for (const auto& [name, object] : registry.objects()) {
        if (description.is_constant && !object->is_constant()) continue;
        snapshot::Entry& entry =
            description.entries[name] = {.shape = object->shape(),
                                         .cuts = description.rank == 0 ? object->cuts() : layout::Cuts{},
                                         .uses_allocator = object->binding().data->uses_allocator(),
                                         .is_constant = object->is_constant()};
        if (entry.is_constant != description.is_constant) continue;
        if (entry.shape.is_replicated() && description.rank != 0) continue;
        entry.data = add(*object->binding().data);
        entry.offsets = add(*object->binding().offsets);
    }
    const std::string head = snapshot::head_of(description);
    parts[0] = std::as_bytes(std::span(head));
    return use(parts);
}

/// Gives whether it had to put a file on disk in the place of `file`.
bool write_piece_somewhere(std::unique_ptr<PieceFile>& file, const Registry& registry,
                           const snapshot::Description& description, const link::TakeSnapshot& order) {
    const auto write = [&](const PieceFile::Parts& parts) { file->write(parts, order.savers); };
    try {
        with_piece(registry, description, write);
        return false;
    } catch (const LackOfMemory&) {
        if (order.folder.empty()) throw;
    }
    file = std::make_unique<PieceFile>(order.folder);
    with_piece(registry, description, write);
    return true;
}

}  // namespace

SavedData Saver::save(const Registry& registry, const link::TakeSnapshot& order, const std::string& group,
                      const std::string& who) {
    const Place place = registry.place();
    const Objects objects = registry.objects();
    const auto refusal = [&](const std::string& cause) {
        return SavedData{.report = {.number = order.number, .error = who + " cannot save " + cause}};
    };
    try {
        for_each_object(objects, [place](Object& object) { object.check(place); });
    } catch (const Error& error) {
        return refusal(error.what());
    }

    SavedData saved;
    for_each_object(objects, [place](Object& object) { object.pack_for_snapshot(place.size); });
    try {
        saved = write(registry, order, group);
    } catch (const std::exception& error) {
        saved = refusal(std::string("its data: ") + error.what());
    }
    for_each_object(objects, [](Object& object) { object.unpack(); });
    return saved;
}

SavedData Saver::write(const Registry& registry, const link::TakeSnapshot& order, const std::string& group) {
    snapshot::Description description{
        .snapshot = order.number, .group = group, .rank = registry.place().rank, .size = registry.place().size};
    update_constant_piece(registry, order, description);
    description.constants = constant_number_;
    description.retired = registry.retired();

    std::unique_ptr<PieceFile> file = take_free_file(order.keep);
    const bool is_on_disk = write_piece_somewhere(file, registry, description, order);
    if (!order.awaits_verdict) file->prepare_for_reuse();
    SavedData saved{
        .report = {.number = order.number, .constants = constant_number_, .tracked = tracked_in_words(registry)}};
    saved.files.push_back(file->share());
    if (constant_file_) saved.files.push_back(constant_file_->share());
    if (!is_on_disk) files_[order.number] = std::move(file);
    return saved;
}

void Saver::forget_constants() {
    constant_file_.reset();
    constant_number_ = 0;
}

// Only a comparison tells for sure: a network card or a forked child may write to the memory without a page fault.
void Saver::update_constant_piece(const Registry& registry, const link::TakeSnapshot& order,
                                  snapshot::Description description) {
    description.is_constant = true;
    description.snapshot = constant_number_;
    const auto is_saved = [this](const PieceFile::Parts& parts) { return constant_file_->holds(parts); };
    if (constant_file_ && !is_constant_file_on_disk_ && with_piece(registry, description, is_saved)) return;
    forget_constants();
    if (std::ranges::none_of(registry.objects(), [](const auto& named) { return named.object->is_constant(); })) return;

    auto file = std::make_unique<PieceFile>();
    description.snapshot = order.number;
    is_constant_file_on_disk_ = write_piece_somewhere(file, registry, description, order);
    if (!order.awaits_verdict) file->prepare_for_reuse();
    constant_file_ = std::move(file);
    constant_number_ = order.number;
}

// One more free file stays: how many snapshots are kept varies with the speed of the disk and the network.
std::unique_ptr<PieceFile> Saver::take_free_file(const std::vector<int>& keep) {
    std::erase_if(files_, [](const auto& entry) { return !entry.second->is_intact(); });
    std::vector<int> free;
    for (const auto& entry : files_) {
        if (std::ranges::find(keep, entry.first) == keep.end()) free.push_back(entry.first);
    }
    if (free.empty()) return std::make_unique<PieceFile>();
    for (size_t oldest = 0; oldest + 2 < free.size(); ++oldest) files_.erase(free[oldest]);
    return std::move(files_.extract(free.back()).mapped());
}

}  // namespace ductile::client
