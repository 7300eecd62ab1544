#include "client/data/buffer.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/data/shared_memory.hpp"
#include "client/session/progress.hpp"

namespace ductile::client {
namespace {

std::string in_items(int64_t bytes, int64_t item_bytes) {
    return bytes % item_bytes == 0 ? counted(bytes / item_bytes, "item") : counted(bytes, "byte");
}

class ContainerBuffer final : public Buffer {
public:
    explicit ContainerBuffer(const ductile_container& container) : container_(container) {}

    const void* object() const override { return container_.object; }
    std::byte* data() const override { return view().data; }
    int64_t size() const override { return static_cast<int64_t>(view().size); }

    void expect(int64_t bytes, int64_t item_bytes) override {
        if (size() == bytes) return;
        throw InputError("its vector holds " + in_items(size(), item_bytes) + ", but it must hold " +
                         counted(bytes / item_bytes, "item") + " of " + counted(item_bytes, "byte"));
    }

    void resize(int64_t bytes) override {
        if (bytes == size()) return;
        if (uses_allocator()) return resize_allocation(bytes);
        const auto wanted = static_cast<size_t>(bytes);
        const View before = view();
        try {
            const ProgramsTurn turn;  // Its container may copy or zero gigabytes.
            if (wanted > before.capacity) container_.reserve(container_.object, wanted);
            if (wanted > before.size && container_.is_heap != 0) prefer_huge_pages(data(), view().capacity);
            container_.resize(container_.object, wanted);
        } catch (const std::bad_alloc&) {
            throw_no_memory(bytes);
        }
        if (size() != bytes) throw_no_memory(bytes);
        if (wanted < before.size && container_.is_heap != 0) give_back_pages(data() + wanted, view().capacity - wanted);
    }

    bool resizes_in_place(int64_t bytes) const override {
        return bytes == size() || uses_allocator() ||
               (container_.is_heap != 0 && static_cast<size_t>(bytes) <= view().capacity);
    }

    std::shared_ptr<void> detach() override {
        void* const detached = container_.detach(container_.object);
        if (detached == nullptr) throw Error("no memory for a container");
        return {detached, container_.destroy};
    }

    void take(Buffer& other) override {
        if (!uses_allocator() || !is_shared(other.data())) return Buffer::take(other);
        std::byte* const contents = other.data();
        const auto bytes = static_cast<size_t>(other.size());
        shared_memory::retain(contents);
        other.detach();
        container_.adopt(container_.object, contents, bytes);
    }

    bool uses_allocator() const override { return container_.adopt != nullptr; }

private:
    /// Takes the allocation from the container, and gives it back with another size.
    void resize_allocation(int64_t bytes) {
        void* const kept = bytes > 0 && is_shared(data()) ? data() : nullptr;
        if (kept != nullptr) shared_memory::retain(kept);
        detach();
        if (bytes > 0) container_.adopt(container_.object, resize_shared(kept, bytes), static_cast<size_t>(bytes));
    }

    struct View {
        std::byte* data = nullptr;
        size_t size = 0;
        size_t capacity = 0;
    };
    View view() const {
        const ProgramsTurn turn;  // Python pickles an object here.
        View view;
        view.data = static_cast<std::byte*>(container_.view(container_.object, &view.size, &view.capacity));
        return view;
    }

    ductile_container container_;
};

class FixedBuffer final : public Buffer {
public:
    FixedBuffer(void* data, int64_t bytes) : data_(static_cast<std::byte*>(data)), size_(bytes) {}

    const void* object() const override { return data_; }
    std::byte* data() const override { return data_; }
    int64_t size() const override { return size_; }
    void expect(int64_t /*bytes*/, int64_t /*item_bytes*/) override {}
    void resize(int64_t /*bytes*/) override {}
    bool resizes_in_place(int64_t /*bytes*/) const override { return true; }
    std::shared_ptr<void> detach() override { return nullptr; }

private:
    std::byte* data_;
    int64_t size_;
};

}  // namespace

void copy_in_steps(std::byte* target, std::span<const std::byte> source) {
    // In steps of 256 MiB, glibc on an AMD EPYC takes twice as long.
    constexpr size_t step = size_t{64} << 20;
    for (size_t done = 0; done < source.size(); done += step) {
        std::memmove(target + done, &source[done], std::min(step, source.size() - done));
        note_progress();
    }
}

void Buffer::keep_or_zero(int64_t bytes, int64_t item_bytes) {
    if (size() == 0) return assign_zeros(bytes);
    if (size() == bytes) return;
    throw InputError("it is filled with " + in_items(size(), item_bytes) + ", but this rank's share is " +
                     counted(bytes / item_bytes, "item") + " of " + counted(item_bytes, "byte") +
                     "; fill it with that many, or leave it empty to get zeros");
}

void Buffer::assign_zeros(int64_t bytes) {
    detach();
    resize(bytes);
    if (bytes > 0 && !uses_allocator()) std::memset(data(), 0, static_cast<size_t>(bytes));
}

void Buffer::take(Buffer& other) {
    detach();
    resize(other.size());
    copy_in_steps(data(), {other.data(), static_cast<size_t>(size())});
    other.detach();
}

void Buffer::move_to_allocator() {
    if (!uses_allocator()) throw InputError("its vector has its own allocator; declare it with ductile::Allocator");
}

std::unique_ptr<Buffer> container_buffer(const ductile_container& container) {
    return std::make_unique<ContainerBuffer>(container);
}

std::unique_ptr<Buffer> fixed_buffer(void* data, int64_t bytes) { return std::make_unique<FixedBuffer>(data, bytes); }

}  // namespace ductile::client
