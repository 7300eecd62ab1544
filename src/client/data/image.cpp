// How a rank's data passes to its successor. Buffers from ductile_alloc go as their own memory files; all others are
// copied into the first file, end to end.

#include "client/data/crossing.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/binary.hpp"
#include "client/data/shared_memory.hpp"
#include "client/session/progress.hpp"

namespace ductile::client {
namespace {

constexpr size_t file_of_copies = 0;

struct StoredBuffer {
    int64_t bytes = 0;
    size_t file = file_of_copies;
    int64_t offset = 0;
    DUCTILE_RECORD("stored_buffer", bytes, file, offset)
};

struct StoredObject {
    StoredBuffer data;
    StoredBuffer offsets;
    std::vector<layout::Portion> outgoing;
    DUCTILE_RECORD("stored_object", data, offsets, outgoing)
};

struct Contents {
    int rank = 0;
    int size = 0;
    Manifest manifest;
    std::map<std::string, StoredObject> objects;
    DUCTILE_RECORD("contents", rank, size, manifest, objects)
};

/// `call` is pread or pwrite.
template <class Call>
void copy_all(Call call, const Descriptor& file, std::byte* data, const StoredBuffer& stored) {
    constexpr int64_t most = int64_t{64} << 20;
    for (int64_t done = 0; done < stored.bytes; note_progress()) {
        const ssize_t step = call(file.get(), data + done, std::min(stored.bytes - done, most), stored.offset + done);
        if (step == 0) throw Error("its memory file is too short");
        if (step < 0 && errno != EINTR) throw_errno("cannot copy it through a memory file");
        done += std::max<ssize_t>(step, 0);
    }
}

StoredBuffer store(Buffer& buffer, std::vector<Descriptor>& files, int64_t& copied_bytes) {
    StoredBuffer stored{.bytes = buffer.size()};
    if (stored.bytes > 0 && shared_memory::size_of(buffer.data()) > 0 && files.size() < DataImage::max_files) {
        stored.file = files.size();
        files.push_back(shared_memory::hand_over(buffer.data()));
    } else {
        stored.offset = std::exchange(copied_bytes, copied_bytes + stored.bytes);
        copy_all(::pwrite, files[file_of_copies], buffer.data(), stored);
    }
    return stored;
}

void load(Buffer& buffer, const StoredBuffer& stored, std::vector<Descriptor>& files) {
    Descriptor& file = files.at(stored.file);
    if (stored.file != file_of_copies) {
        return buffer.take(*held_buffer(shared_memory::adopt(std::move(file), stored.bytes), stored.bytes));
    }
    buffer.detach();
    buffer.resize(stored.bytes);
    copy_all(::pread, file, buffer.data(), stored);
    // So that no more than one buffer exists twice.
    if (stored.bytes > 0)
        ::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, stored.offset, stored.bytes);
}

}  // namespace

DataImage export_image(Registry& registry) {
    const std::vector<Registry::Named> objects = registry.objects();
    Contents contents{registry.place().rank, registry.place().size, registry.manifest(), {}};
    registry.set_place({});

    DataImage image;
    image.files.push_back(shared_memory::create_file());
    int64_t copied_bytes = 0;
    for_each_object(objects, [&](const std::string& name, Object& object) {
        contents.objects[name] = {store(*object.binding().data, image.files, copied_bytes),
                                  store(*object.binding().offsets, image.files, copied_bytes), object.take_outgoing()};
        object.vacate();
    });
    binary::write(image.description, contents);
    return image;
}

void import_image(Registry& registry, DataImage image) {
    std::string_view rest = image.description;
    const auto contents = binary::read<Contents>(rest);
    registry.expect(contents.manifest);
    registry.set_place({contents.rank, contents.size});
    for_each_object(registry.objects(), [&](const std::string& name, Object& object) {
        const auto entry = contents.manifest.entries.find(name);
        const bool has_come = entry != contents.manifest.entries.end();
        if (!has_come || entry->second.shape != object.shape()) {
            throw InputError("this process tracks it as " + object.shape().describe() + ", but its predecessor " +
                             (has_come ? "as " + entry->second.shape.describe() : "did not"));
        }
        const StoredObject& stored = contents.objects.at(name);
        load(*object.binding().data, stored.data, image.files);
        load(*object.binding().offsets, stored.offsets, image.files);
        object.set_outgoing(stored.outgoing);
        object.report(registry.place());
    });
}

}  // namespace ductile::client
