#pragma once

#include <ductile/containers.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace ductile::client {

/// The memory of one tracked array, whoever manages it. Running out of memory throws.
class Buffer {
public:
    Buffer() = default;
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    virtual ~Buffer() = default;

    /// The address of the program's object; null while the data is only held.
    virtual const void* object() const = 0;
    virtual std::byte* data() const = 0;
    virtual int64_t size() const = 0;
    /// Takes note that the program should have that many bytes there. Throws InputError where it clearly has not.
    virtual void expect(int64_t bytes, int64_t item_bytes) = 0;

    /// Keeps the front.
    virtual void resize(int64_t bytes) = 0;
    /// Whether `resize` would neither copy the contents nor keep memory that it no longer needs.
    virtual bool resizes_in_place(int64_t bytes) const = 0;
    /// Leaves the buffer empty. The contents stay at their address for as long as the result lives.
    virtual std::shared_ptr<void> detach() = 0;
    /// For a fresh start: keeps what the program has filled in, or else gives it zeros. Throws InputError, and keeps
    /// the contents, where they have another size.
    virtual void keep_or_zero(int64_t bytes, int64_t item_bytes);
    /// The pointer in a C struct that has just been tracked, which may be anything.
    virtual const void* unchecked_pointer() const { return nullptr; }
    /// Settles whether that is the program's data. `is_stale` says that it is only a trace of earlier tracking.
    virtual void check_pointer(bool /*is_stale*/) {}
    /// Takes over the contents of `other`.
    virtual void take(Buffer& other);

    /// Whether its memory comes from ductile_alloc.
    virtual bool uses_allocator() const { return false; }
    /// New memory is to come from ductile_alloc, where that is for Ductile to choose.
    virtual void prefer_allocator() {}
    /// The same for the present contents. Throws InputError where it is not for Ductile to choose.
    virtual void move_to_allocator();

protected:
    virtual void assign_zeros(int64_t bytes);
};

/// What the other fields of a C struct say about its pointer.
struct Claim {
    int64_t bytes = 0;
    bool is_proven = false;
};

/// As memmove to a lower address or memcpy, and it shows progress.
void copy_in_steps(std::byte* target, std::span<const std::byte> source);

/// Owns its memory, for data that has arrived and is not tracked yet.
std::unique_ptr<Buffer> held_buffer();
/// The same, with contents from malloc or ductile_alloc.
std::unique_ptr<Buffer> held_buffer(void* data, int64_t bytes);
/// Memory from malloc or ductile_alloc that a pointer of the program points to.
std::unique_ptr<Buffer> malloc_buffer(void* address_of_pointer, Claim claim);
std::unique_ptr<Buffer> list_buffer(ductile_list& list, int64_t item_bytes);
std::unique_ptr<Buffer> container_buffer(const ductile_container& container);
/// Memory that never moves or changes its size.
std::unique_ptr<Buffer> fixed_buffer(void* data, int64_t bytes);

// What all kinds of buffers do with their memory.

[[noreturn]] void throw_no_memory(int64_t bytes);

/// Both leave small buffers alone.
void prefer_huge_pages(std::byte* data, size_t bytes);
void give_back_pages(std::byte* data, size_t bytes);

/// Whether it is from ductile_alloc.
bool is_shared(const void* data);
/// As realloc, for such memory.
void* resize_shared(void* data, int64_t bytes);

}  // namespace ductile::client
