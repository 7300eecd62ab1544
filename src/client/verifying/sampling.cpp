#include "client/verifying/sampling.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "base/binary.hpp"
#include "base/error.hpp"
#include "client/data/process_data.hpp"
#include "client/saved/saved_data.hpp"
#include "client/verifying/static_variables.hpp"

namespace ductile::client {
namespace {

snapshot::SampledName describe_for_sample(const Object& object, Place place) {
    snapshot::SampledName name{.shape = object.shape(),
                               .is_constant = object.is_constant(),
                               .data_bytes = object.binding().data->size(),
                               .offsets_bytes = object.binding().offsets->size()};
    if (const auto distribution = object.distribution(place.size)) {
        const layout::Share share = distribution->share(place.rank);
        for (size_t axis = 0; axis < distribution->axes.size(); ++axis) {
            name.first.push_back(share.ranges.at(axis).first);
            name.count.push_back(share.ranges.at(axis).count);
            name.parts.push_back(share.parts.at(axis));
            name.coords.push_back(share.coords.at(axis));
        }
    }
    return name;
}

/// False where the memory is not there, which the kernel says without a crash.
bool append_to_sample(const Descriptor& file, const std::string& path, std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
        const ssize_t written = ::syscall(SYS_write, file.get(), bytes.data(), bytes.size());
        if (written < 0 && errno == EFAULT) return false;
        if (written < 0 && errno != EINTR) throw_errno("cannot write " + path + " (--scratch names another place)");
        if (written > 0) bytes = bytes.subspan(static_cast<size_t>(written));
    }
    return true;
}

Descriptor begin_sample(const std::string& path, const snapshot::RankSample& sample) {
    Descriptor file = open_unwatched(path, O_WRONLY | O_CREAT | O_TRUNC);
    std::string head;
    binary::write(head, sample);
    append_to_sample(file, path, std::as_bytes(std::span(head)));
    return file;
}

/// Gives the error, or an empty one.
std::string write_objects(const std::string& path, snapshot::RankSample sample, const std::string& own_folder) {
    const Registry& registry = placed_data();
    const Place place = registry.place();
    const std::vector<Registry::Named> objects = registry.objects();
    try {
        for (const Registry::Named& named : objects) concerning(named.name, [&] { named.object->check(place); });
    } catch (const Error& error) {
        return error.what();
    }
    std::vector<std::span<const std::byte>> tracked;
    for (const Registry::Named& named : objects) {
        concerning(named.name, [&] { named.object->pack_for_snapshot(place.size); });
        sample.names[named.name] = describe_for_sample(*named.object, place);
        tracked.emplace_back(named.object->binding().data->data(), named.object->binding().data->size());
    }
    sample.variables = read_static_variables(own_folder, tracked);

    std::string error;
    const Descriptor file = begin_sample(path, sample);
    for (const auto& entry : sample.names) {
        const Binding& binding = registry.at(entry.first).binding();
        for (const Buffer* buffer : {binding.data.get(), binding.offsets.get()}) {
            if (append_to_sample(file, path, {buffer->data(), static_cast<size_t>(buffer->size())})) continue;
            error = '"' + entry.first + "\": its memory has been freed";
        }
    }
    for (const Registry::Named& named : objects) concerning(named.name, [&] { named.object->unpack(); });
    return error;
}

}  // namespace

Descriptor open_unwatched(const std::string& path, int flags) {
    Descriptor file(static_cast<int>(::syscall(SYS_openat, AT_FDCWD, path.c_str(), flags | O_CLOEXEC, 0600)));
    if (!file) throw_errno("cannot open " + path + " (all hosts must share the folder that --scratch names)");
    return file;
}

void write_sample(const std::string& path, snapshot::RankSample sample, const std::string& own_folder,
                  bool runs_save_hook) {
    if (runs_save_hook) sample.error = run_save_hook();
    if (sample.error.empty()) sample.error = write_objects(path, sample, own_folder);
    if (!sample.error.empty()) begin_sample(path, sample);
    drop_saved();
}

}  // namespace ductile::client
