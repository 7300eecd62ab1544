#include "client/data/buffer.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/text.hpp"
#include "client/data/shared_memory.hpp"
#include "client/progress.hpp"

// NOLINTBEGIN(cppcoreguidelines-no-malloc): the C API promises memory from malloc

namespace ductile::client {
namespace {

/// Below this, advice on pages is not worth a system call.
constexpr size_t large_bytes = size_t{4} << 20;

[[noreturn]] void throw_no_memory(int64_t bytes) { throw Error("no memory for " + format_bytes(bytes)); }

size_t page_bytes() { return static_cast<size_t>(::sysconf(_SC_PAGESIZE)); }

size_t past_page_start(const std::byte* address) { return reinterpret_cast<uintptr_t>(address) % page_bytes(); }

/// Faulting in small pages takes longer than filling them. The advice is rounded outwards to cover all of malloc's
/// mapping: one that it had split in two could no longer be moved by realloc, which would copy instead.
void prefer_huge_pages(std::byte* data, size_t bytes) {
    if (bytes >= large_bytes) ::madvise(data - past_page_start(data), bytes + past_page_start(data), MADV_HUGEPAGE);
}

void give_back_pages(std::byte* data, size_t bytes) {
    if (bytes < large_bytes) return;
    const size_t skipped = page_bytes() - past_page_start(data);
    ::madvise(data + skipped, (bytes - skipped) / page_bytes() * page_bytes(), MADV_DONTNEED);
}

bool is_shared(const void* data) { return shared_memory::size_of(data) > 0; }

/// As realloc, for memory from ductile_alloc.
void* resize_shared(void* data, int64_t bytes) {
    return data == nullptr ? shared_memory::allocate(bytes) : shared_memory::resize(data, bytes);
}

class MallocBuffer : public Buffer {
public:
    /// `count` is the program's own record of the size, where it keeps one.
    MallocBuffer(void* address_of_pointer, int64_t* count, int64_t item_bytes)
        : slot_(address_of_pointer), count_(count), item_bytes_(item_bytes), is_adopted_(count != nullptr) {}

    const void* object() const override { return slot_; }

    std::byte* data() const override {
        std::byte* pointer = nullptr;
        if (is_adopted_) std::memcpy(&pointer, slot_, sizeof pointer);
        return pointer;
    }

    int64_t size() const override {
        if (count_ == nullptr) return size_;
        if (*count_ < 0 || *count_ > INT64_MAX / item_bytes_) {
            throw InputError("its count is " + std::to_string(*count_));
        }
        return *count_ * item_bytes_;
    }

    void expect(int64_t bytes, int64_t item_bytes) override {
        const auto usable =
            static_cast<int64_t>(is_shared(data()) ? shared_memory::size_of(data()) : ::malloc_usable_size(data()));
        if (usable < bytes) {
            throw InputError((usable == 0 ? "its pointer is NULL" : "its buffer has " + counted(usable, "byte")) +
                             ", but it must hold " + counted(bytes / item_bytes, "item") + " of " +
                             counted(item_bytes, "byte"));
        }
        size_ = bytes;
    }

    void resize(int64_t bytes) override {
        if (bytes == 0) return shared_memory::free(release());
        if (bytes == size()) return;
        if (data() == nullptr ? prefers_allocator_ : is_shared(data()))
            return point_to(resize_shared(data(), bytes), bytes);
        install(std::realloc(data(), static_cast<size_t>(bytes)), bytes);
    }

    // realloc remaps the pages of a large buffer, and copying a small one costs little.
    bool resizes_in_place(int64_t /*bytes*/) const override { return true; }

    std::shared_ptr<void> detach() override { return {release(), shared_memory::free}; }

    void assign_zeros(int64_t bytes) override {
        resize(0);
        if (prefers_allocator_) return resize(bytes);
        if (bytes > 0) install(std::calloc(static_cast<size_t>(bytes), 1), bytes);
    }

    void take(Buffer& other) override {
        auto* const alike = dynamic_cast<MallocBuffer*>(&other);
        if (alike == nullptr) return Buffer::take(other);
        const int64_t bytes = alike->size();
        prefers_allocator_ = alike->uses_allocator();
        void* const pointer = alike->release();
        if (pointer != data()) shared_memory::free(data());  // The program may have copied one struct to the other.
        point_to(pointer, bytes);
    }

    bool uses_allocator() const override { return prefers_allocator_ || is_shared(data()); }
    void prefer_allocator() override { prefers_allocator_ = true; }

    void move_to_allocator() override {
        prefers_allocator_ = true;
        if (size() == 0 || is_shared(data())) return;
        const int64_t bytes = size();
        void* const copy = std::memcpy(shared_memory::allocate(bytes), data(), bytes);
        std::free(release());
        point_to(copy, bytes);
    }

    void* release() {
        void* const pointer = MallocBuffer::data();
        if (is_shared(pointer)) prefers_allocator_ = true;
        point_to(nullptr, 0);
        return pointer;
    }

protected:
    void point_to(void* pointer, int64_t bytes) {
        std::memcpy(slot_, &pointer, sizeof pointer);
        is_adopted_ = true;
        size_ = bytes;
        if (count_ != nullptr) *count_ = bytes / item_bytes_;
    }

private:
    void install(void* pointer, int64_t bytes) {
        if (pointer == nullptr) throw_no_memory(bytes);
        point_to(pointer, bytes);
        prefer_huge_pages(data(), ::malloc_usable_size(pointer));
    }

    void* slot_;  ///< A pointer of any type, and so read and written as bytes.
    int64_t* count_;
    int64_t item_bytes_;
    bool is_adopted_;  ///< Until then the program's pointer may be uninitialised.
    bool prefers_allocator_ = false;
    int64_t size_ = 0;
};

class HeldBuffer final : public MallocBuffer {
public:
    HeldBuffer(void* data, int64_t bytes) : MallocBuffer(&pointer_, nullptr, 1) { point_to(data, bytes); }
    ~HeldBuffer() override { shared_memory::free(release()); }
    const void* object() const override { return nullptr; }

private:
    void* pointer_ = nullptr;
};

class ContainerBuffer final : public Buffer {
public:
    explicit ContainerBuffer(const ductile_container& container) : container_(container) {}

    const void* object() const override { return container_.object; }
    std::byte* data() const override { return view().data; }
    int64_t size() const override { return static_cast<int64_t>(view().size); }

    void expect(int64_t bytes, int64_t item_bytes) override {
        if (size() == bytes) return;
        const std::string actual =
            size() % item_bytes == 0 ? counted(size() / item_bytes, "item") : counted(size(), "byte");
        throw InputError("its vector holds " + actual + ", but it must hold " + counted(bytes / item_bytes, "item") +
                         " of " + counted(item_bytes, "byte"));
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
        auto* const plain = dynamic_cast<MallocBuffer*>(&other);
        if (!uses_allocator() || plain == nullptr || !is_shared(plain->data())) return Buffer::take(other);
        const auto bytes = static_cast<size_t>(plain->size());
        container_.adopt(container_.object, plain->release(), bytes);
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
    // Large enough for the C library to bypass the caches.
    constexpr size_t step = size_t{256} << 20;
    for (size_t done = 0; done < source.size(); done += step) {
        std::memmove(target + done, &source[done], std::min(step, source.size() - done));
        note_progress();
    }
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

std::unique_ptr<Buffer> held_buffer() { return held_buffer(nullptr, 0); }

std::unique_ptr<Buffer> held_buffer(void* data, int64_t bytes) { return std::make_unique<HeldBuffer>(data, bytes); }

std::unique_ptr<Buffer> malloc_buffer(void* address_of_pointer) {
    return std::make_unique<MallocBuffer>(address_of_pointer, nullptr, 1);
}

std::unique_ptr<Buffer> list_buffer(ductile_list& list, int64_t item_bytes) {
    return std::make_unique<MallocBuffer>(&list.data, &list.count, item_bytes);
}

std::unique_ptr<Buffer> container_buffer(const ductile_container& container) {
    return std::make_unique<ContainerBuffer>(container);
}

std::unique_ptr<Buffer> fixed_buffer(void* data, int64_t bytes) { return std::make_unique<FixedBuffer>(data, bytes); }

}  // namespace ductile::client

// NOLINTEND(cppcoreguidelines-no-malloc)
