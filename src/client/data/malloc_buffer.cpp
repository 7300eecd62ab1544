// The buffers of C programs, and those of data that is only held.

#include <malloc.h>

#include <cstdlib>
#include <cstring>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/data/buffer.hpp"
#include "client/data/heap.hpp"
#include "client/data/shared_memory.hpp"

// NOLINTBEGIN(cppcoreguidelines-no-malloc): the C API promises memory from malloc

namespace ductile::client {
namespace {

int64_t usable_bytes(void* data) {
    return static_cast<int64_t>(is_shared(data) ? shared_memory::size_of(data) : ::malloc_usable_size(data));
}

class MallocBuffer : public Buffer {
public:
    /// `count` is the program's own record of the size, where it keeps one.
    MallocBuffer(void* address_of_pointer, int64_t* count, int64_t item_bytes)
        : slot_(address_of_pointer), count_(count), item_bytes_(item_bytes), is_adopted_(count != nullptr) {}

    const void* object() const override { return slot_; }

    std::byte* data() const override { return is_adopted_ ? stored_pointer() : nullptr; }

    int64_t size() const override {
        if (count_ == nullptr) return size_;
        if (*count_ < 0 || *count_ > INT64_MAX / item_bytes_) {
            throw InputError("its count is " + std::to_string(*count_));
        }
        return *count_ * item_bytes_;
    }

    void expect(int64_t bytes, int64_t item_bytes) override {
        const int64_t usable = usable_bytes(data());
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
    void assign_zeros(int64_t bytes) override {
        resize(0);
        if (prefers_allocator_) return resize(bytes);
        if (bytes > 0) install(std::calloc(static_cast<size_t>(bytes), 1), bytes);
    }

    std::byte* stored_pointer() const {
        std::byte* pointer = nullptr;
        std::memcpy(&pointer, slot_, sizeof pointer);
        return pointer;
    }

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

/// Behind the pointer of a struct, which counts as filled only where the heap confirms what the struct claims.
class StructBuffer final : public MallocBuffer {
public:
    StructBuffer(void* address_of_pointer, Claim claim) : MallocBuffer(address_of_pointer, nullptr, 1), claim_(claim) {}

    const void* unchecked_pointer() const override { return is_checked_ ? nullptr : stored_pointer(); }

    void check_pointer(bool is_stale) override {
        if (std::exchange(is_checked_, true)) return;
        void* const pointer = stored_pointer();
        point_to(nullptr, 0);
        if (is_stale) return;
        if (is_shared(pointer)) return point_to(pointer, usable_bytes(pointer));
        const int64_t usable = heap::live_bytes(pointer);
        if (claim_.is_proven || (claim_.bytes > heap::smallest_block && heap::fits(usable, claim_.bytes))) {
            return point_to(pointer, claim_.bytes);
        }
        candidate_ = pointer;
    }

    void keep_or_zero(int64_t bytes, int64_t item_bytes) override {
        if (data() == nullptr) {
            judge_candidate(bytes);
        } else if (size() == 0) {  // The program has set it since it was tracked.
            point_to(data(), heap::fits(usable_bytes(data()), bytes) ? bytes : usable_bytes(data()));
        }
        Buffer::keep_or_zero(bytes, item_bytes);
    }

private:
    /// A claim that is the very share is more evidence. Small numbers are common enough in uninitialised memory that
    /// the block has to fit as well.
    void judge_candidate(int64_t share) {
        constexpr int64_t beyond_chance = 256;
        void* const pointer = std::exchange(candidate_, nullptr);
        const int64_t usable = heap::live_bytes(pointer);
        const bool fits = heap::fits(usable, share);
        if (claim_.bytes == share && (fits || (share >= beyond_chance && usable >= share)))
            return point_to(pointer, share);
        if (claim_.bytes == 0 && fits && share > heap::smallest_block) {
            point_to(pointer, 0);
            throw InputError("it points to " + counted(usable, "byte") +
                             " from malloc, but its count does not say so; set the count to keep the contents, or the "
                             "pointer to NULL to get zeros");
        }
        point_to(nullptr, 0);
    }

    Claim claim_;
    bool is_checked_ = false;
    void* candidate_ = nullptr;
};

}  // namespace

std::unique_ptr<Buffer> held_buffer() { return held_buffer(nullptr, 0); }

std::unique_ptr<Buffer> held_buffer(void* data, int64_t bytes) { return std::make_unique<HeldBuffer>(data, bytes); }

std::unique_ptr<Buffer> malloc_buffer(void* address_of_pointer, Claim claim) {
    return std::make_unique<StructBuffer>(address_of_pointer, claim);
}

std::unique_ptr<Buffer> list_buffer(ductile_list& list, int64_t item_bytes) {
    return std::make_unique<MallocBuffer>(&list.data, &list.count, item_bytes);
}

}  // namespace ductile::client

// NOLINTEND(cppcoreguidelines-no-malloc)
