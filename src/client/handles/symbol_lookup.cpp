// A library that is loaded in the middle of an epoch must be watched before its code runs. A wrapper around dlopen
// would change which file is loaded, because dlopen searches the paths of its caller. So Ductile acts in the dlsym
// that follows, by which the program gets at that code.

#include "client/handles/interceptors.hpp"

#include <dlfcn.h>
#include <link.h>

#include "client/api/api_guard.hpp"
#include "client/handles/call_redirection.hpp"
#include "client/handles/traffic.hpp"

extern "C" {

[[gnu::used]] void before_dlsym(void* library, const char* symbol) noexcept {
    using namespace ductile::client;
    std::string_view name = symbol;
    if (name.starts_with("PMPI_")) name.remove_prefix(1);
    if (name.starts_with("MPI_")) traffic.note_bypass(effect_of(name.substr(name.find('_') + 1)));

    // Allocators and their hooks use these two, at moments when nothing else may be called.
    if (library == RTLD_DEFAULT || library == RTLD_NEXT) return;
    link_map* object = nullptr;
    if (::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&object)) != 0) return;
    or_end_job([object] { call_redirection()->cover_opened(object->l_name); });
}

[[gnu::visibility("hidden")]] void dlsym_stand_in();
}

// dlsym, too, looks at who calls it. So it must be reached by a jump, which C++ cannot promise.
asm(R"(
    .pushsection .text
    .p2align 4
    .globl dlsym_stand_in
    .hidden dlsym_stand_in
    .type dlsym_stand_in, %function
dlsym_stand_in:
    .cfi_startproc
)"
#if defined(__x86_64__)
    R"(
    endbr64
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    call before_dlsym
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    jmp dlsym@PLT
)"
#else
    R"(
    hint 34
    stp x29, x30, [sp, -32]!
    .cfi_adjust_cfa_offset 32
    .cfi_rel_offset x30, 8
    stp x0, x1, [sp, 16]
    bl before_dlsym
    ldp x0, x1, [sp, 16]
    ldp x29, x30, [sp], 32
    .cfi_adjust_cfa_offset -32
    .cfi_restore x30
    b dlsym
)"
#endif
    R"(
    .cfi_endproc
    .size dlsym_stand_in, . - dlsym_stand_in
    .popsection
)");

namespace ductile::client {

void* watched_dlsym() { return reinterpret_cast<void*>(&dlsym_stand_in); }

}  // namespace ductile::client
