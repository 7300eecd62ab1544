// libstdc++ keeps no list of its file buffers, so this file makes one. A buffer enters it when it is written to or
// moved, and leaves it in __basic_file::close, which the library calls for every buffer that it closes or destroys.
//
// Streams have no locks, and another thread may be writing to one during a flush. So a flush only moves the start of
// the pending bytes, which appending does not look at. The functions that do look at it are kept out by a lock.

#include "client/streams/runtimes.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <ext/stdio_filebuf.h>
#include <functional>
#include <iostream>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>

namespace ductile::client {
namespace {

using BasicFile = std::__basic_file<char>;

struct FileBuffers {
    std::shared_mutex writing;  ///< Shared by the program's threads.
    std::mutex listing;
    std::map<const BasicFile*, std::function<void()>> flushes;
};

/// Never destroyed: static streams are closed at any point of the exit.
FileBuffers& file_buffers() {
    static auto& buffers = *new FileBuffers;
    return buffers;
}

/// Never made. It derives only to name the protected members.
template <class Char>
struct BufferHooks : std::basic_filebuf<Char> {
    using Buffer = std::basic_filebuf<Char>;
    using Int = typename Buffer::int_type;

    static inline Int (*real_overflow)(Buffer*, Int);
    static inline std::streamsize (*real_put)(Buffer*, const Char*, std::streamsize);
    static inline Buffer* (*real_construct)(Buffer*, Buffer*);
    static inline Buffer* (*real_assign)(Buffer*, Buffer*);
    static inline Buffer* (*real_swap)(Buffer*, Buffer*);

    static void write_pending(Buffer* buffer) {
        Char* const end = buffer->*&BufferHooks::_M_out_cur;
        Char*& begin = buffer->*&BufferHooks::_M_out_beg;
        if (begin == nullptr || end == nullptr || begin >= end) return;
        if ((buffer->*&BufferHooks::_M_convert_to_external)(begin, end - begin)) begin = end;
    }

    static void list(Buffer* buffer) {
        const std::lock_guard lock(file_buffers().listing);
        file_buffers().flushes.try_emplace(&(buffer->*&BufferHooks::_M_file), [buffer] { write_pending(buffer); });
    }

    static Int on_overflow(Buffer* buffer, Int character) {
        const std::shared_lock lock(file_buffers().writing);
        list(buffer);
        return real_overflow(buffer, character);
    }

    static std::streamsize on_put(Buffer* buffer, const Char* text, std::streamsize count) {
        // Nearly every << ends here, and takes no lock. A new buffer at an old address has no room yet.
        thread_local const Buffer* listed = nullptr;
        Char*& end = buffer->*&BufferHooks::_M_out_cur;
        if (buffer == listed && count < buffer->*&BufferHooks::_M_out_end - end) {
            end = std::copy_n(text, count, end);
            return count;
        }
        const std::shared_lock lock(file_buffers().writing);
        list(buffer);
        listed = buffer;
        return real_put(buffer, text, count);
    }

    /// Only the assignment has a result; passing on that of the others is harmless.
    template <auto& Real>
    static Buffer* on_move(Buffer* buffer, Buffer* other) {
        const std::shared_lock lock(file_buffers().writing);
        Buffer* const result = Real(buffer, other);
        list(buffer);
        list(other);
        return result;
    }
};

BasicFile* (*real_file_close)(BasicFile*);

BasicFile* on_file_close(BasicFile* file) {
    {
        const std::lock_guard lock(file_buffers().listing);
        file_buffers().flushes.erase(file);
    }
    return real_file_close(file);
}

/// The functions of libstdc++ that are redirected. There are none unless its own calls of `close` can be.
class StreamRedirection {
public:
    StreamRedirection() {
        const std::vector<LoadedObject> objects = loaded_objects();
        const auto library = std::ranges::find_if(
            objects, [](const LoadedObject& object) { return object.file_name().starts_with("libstdc++.so"); });
        if (library == objects.end()) return;
        add(*library, "_ZNSt12__basic_fileIcE5closeEv", real_file_close, on_file_close);
        // This comes first, so that no buffer can be listed and then closed unseen.
        if (!apply(*library)) {
            hooks_.clear();
            return;
        }
        add_buffer<char>(*library, "c", "i");
        add_buffer<wchar_t>(*library, "w", "j");
    }

    /// True if anything was redirected.
    bool apply(const LoadedObject& object) const {
        bool has_any = false;
        object.for_each_import([&](const Import& import) {
            if (std::strncmp(import.symbol, "_Z", 2) != 0) return;
            if (import.kind == Import::Kind::copy) {
                if (std::strncmp(import.symbol, "_ZTV", 4) == 0) apply_to_copied_table(object, import);
            } else if (const auto found = hooks_.find(std::string_view(import.symbol)); found != hooks_.end()) {
                object.redirect(import, found->second.replacement);
                has_any = true;
            }
        });
        return has_any;
    }

private:
    struct Hook {
        void* real;
        void* replacement;
    };

    template <class Function>
    void add(const LoadedObject& library, const std::string& symbol, Function*& real, Function* replacement) {
        void* const definition = library.definition_of(symbol.c_str());
        if (definition == nullptr) return;
        real = reinterpret_cast<Function*>(definition);
        hooks_[symbol] = {definition, reinterpret_cast<void*>(replacement)};
    }

    /// `character` and `integer` are the mangled names of Char and its int_type.
    template <class Char>
    void add_buffer(const LoadedObject& library, const std::string& character, const std::string& integer) {
        using Hooks = BufferHooks<Char>;
        const std::string scope = "_ZNSt13basic_filebufI" + character + "St11char_traitsI" + character + "EE";
        add(library, scope + "8overflowE" + integer, Hooks::real_overflow, Hooks::on_overflow);
        add(library, scope + "6xsputnEPK" + character + "l", Hooks::real_put, Hooks::on_put);
        for (const char* constructor : {"C1EOS2_", "C2EOS2_"}) {
            add(library, scope + constructor, Hooks::real_construct, &Hooks::template on_move<Hooks::real_construct>);
        }
        add(library, scope + "aSEOS2_", Hooks::real_assign, &Hooks::template on_move<Hooks::real_assign>);
        add(library, scope + "4swapERS2_", Hooks::real_swap, &Hooks::template on_move<Hooks::real_swap>);
    }

    /// An executable that has inlined a buffer's destructor holds the only table of virtual functions in use.
    void apply_to_copied_table(const LoadedObject& object, const Import& table) const {
        for (size_t offset = 0; offset + sizeof(void*) <= table.place.size(); offset += sizeof(void*)) {
            const Import entry{Import::Kind::pointer, table.symbol, table.place.subspan(offset, sizeof(void*))};
            for (const auto& [symbol, hook] : hooks_) {
                if (std::memcmp(entry.place.data(), &hook.real, sizeof(void*)) != 0) continue;
                object.redirect(entry, hook.replacement);
            }
        }
    }

    std::map<std::string, Hook, std::less<>> hooks_;
};

/// What sync_with_stdio(false) gives to cin. Otherwise it reads through C's stdin.
std::streambuf* own_input_buffer() {
    auto* buffer = dynamic_cast<__gnu_cxx::stdio_filebuf<char>*>(std::cin.rdbuf());
    return buffer != nullptr && buffer->fd() == STDIN_FILENO ? buffer : nullptr;
}

struct InputArea : std::streambuf {
    static ptrdiff_t unread(const std::streambuf& buffer) {
        return (buffer.*&InputArea::egptr)() - (buffer.*&InputArea::gptr)();
    }
    static void skip(std::streambuf& buffer) { (buffer.*&InputArea::gbump)(static_cast<int>(unread(buffer))); }
};

}  // namespace

void watch_cpp_streams(const LoadedObject& object) {
    static const auto& redirection = *new StreamRedirection;
    redirection.apply(object);
}

void flush_cpp_streams() {
    const std::unique_lock writing(file_buffers().writing);
    const std::lock_guard listing(file_buffers().listing);
    for (const auto& [file, flush] : file_buffers().flushes) flush();
}

size_t unread_cpp_input() {
    const std::streambuf* buffer = own_input_buffer();
    return buffer == nullptr ? 0 : static_cast<size_t>(InputArea::unread(*buffer));
}

void forget_cpp_input() {
    if (std::streambuf* buffer = own_input_buffer()) InputArea::skip(*buffer);
    if (std::cin.rdbuf() != nullptr) std::cin.clear();
}

}  // namespace ductile::client
