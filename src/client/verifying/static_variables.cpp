#include "client/verifying/static_variables.hpp"

#include <fcntl.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <functional>

#include "base/error.hpp"
#include "base/loaded_objects.hpp"
#include "client/verifying/sampling.hpp"
#include "snapshot/piece.hpp"

namespace ductile::client {
namespace {

struct StaticVariable {
    std::string symbol;
    std::span<const std::byte> bytes;
};

/// Empty where it lies outside the file.
template <class Item>
std::span<const Item> table_in(std::string_view file, uint64_t offset, uint64_t bytes) {
    if (offset > file.size() || bytes > file.size() - offset || offset % alignof(Item) != 0) return {};
    return {reinterpret_cast<const Item*>(file.data() + offset), bytes / sizeof(Item)};
}

void list_variables(const dl_phdr_info& info, const std::string& path, std::vector<StaticVariable>& variables) {
    const snapshot::MappedFile mapped(open_unwatched(path, O_RDONLY).get());
    const std::string_view file = mapped.bytes();
    const auto header = table_in<ElfW(Ehdr)>(file, 0, sizeof(ElfW(Ehdr)));
    if (header.empty()) return;
    const auto sections = table_in<ElfW(Shdr)>(file, header[0].e_shoff, header[0].e_shnum * sizeof(ElfW(Shdr)));
    const auto table = std::ranges::find(sections, ElfW(Word){SHT_SYMTAB}, &ElfW(Shdr)::sh_type);
    if (table == sections.end() || table->sh_link >= sections.size()) return;
    const auto names = table_in<char>(file, sections[table->sh_link].sh_offset, sections[table->sh_link].sh_size);

    const LoadedObject object(info);
    const std::vector<Bytes> writable = object.variables();
    std::vector<Bytes> borrowed;  // The variables of libraries, such as MPI's, that have been moved here.
    object.for_each_import([&](const Import& import) {
        if (import.kind == Import::Kind::copy) borrowed.push_back(import.place);
    });
    for (const ElfW(Sym) & symbol : table_in<ElfW(Sym)>(file, table->sh_offset, table->sh_size)) {
        if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_size == 0 || symbol.st_name >= names.size())
            continue;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
        const auto* const first = reinterpret_cast<const std::byte*>(info.dlpi_addr + symbol.st_value);
        const auto holds = [&](Bytes range) {
            return lies_in(range, first) && lies_in(range, first + symbol.st_size - 1);
        };
        if (std::ranges::none_of(writable, holds) || std::ranges::any_of(borrowed, holds)) continue;
        const char* const name = &names[symbol.st_name];
        variables.push_back({{name, ::strnlen(name, names.size() - symbol.st_name)}, {first, symbol.st_size}});
    }
}

std::vector<StaticVariable> list_own_variables(const std::string& own_folder) {
    std::error_code ignored;
    const std::filesystem::path executable = std::filesystem::read_symlink("/proc/self/exe", ignored);
    std::vector<dl_phdr_info> objects;
    ::dl_iterate_phdr(
        [](dl_phdr_info* info, size_t /*size*/, void* all) {
            static_cast<std::vector<dl_phdr_info>*>(all)->push_back(*info);
            return 0;
        },
        &objects);
    std::vector<StaticVariable> variables;
    for (const dl_phdr_info& info : objects) {
        const auto path = &info == objects.data() ? executable : std::filesystem::canonical(info.dlpi_name, ignored);
        const std::string name = path.filename();
        const bool is_own =
            path.parent_path() == executable.parent_path() || path.string().starts_with(own_folder + '/');
        if (!is_own || name.starts_with("python") || name.starts_with("libductile")) continue;
        try {
            list_variables(info, path, variables);
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a file that cannot be read only costs a hint
        }
    }
    return variables;
}

snapshot::SampledVariable sample_of_variable(std::span<const std::byte> bytes) {
    // Old Fortran programs have static arrays of gigabytes, mostly untouched.
    constexpr size_t most_hashed = size_t{1} << 20;
    snapshot::SampledVariable sampled{.bytes = bytes.size()};
    if (bytes.size() <= sizeof sampled.value) {
        std::memcpy(&sampled.value, bytes.data(), bytes.size());
    } else {
        const std::string_view front(reinterpret_cast<const char*>(bytes.data()), std::min(bytes.size(), most_hashed));
        sampled.value = std::hash<std::string_view>{}(front);
    }
    return sampled;
}

}  // namespace

std::map<std::string, snapshot::SampledVariable> read_static_variables(
    const std::string& own_folder, const std::vector<std::span<const std::byte>>& tracked) {
    static const std::vector<StaticVariable> variables = list_own_variables(own_folder);
    std::map<std::string, snapshot::SampledVariable> sampled;
    for (const StaticVariable& variable : variables) {
        const auto covers = [&](std::span<const std::byte> range) {
            return std::less_equal{}(range.data(), variable.bytes.data()) &&
                   std::less_equal{}(variable.bytes.data() + variable.bytes.size(), range.data() + range.size());
        };
        if (std::ranges::any_of(tracked, covers)) continue;
        std::string symbol = variable.symbol;
        // Several source files may have one of the same name.
        while (sampled.contains(symbol)) symbol += ' ';
        sampled[symbol] = sample_of_variable(variable.bytes);
    }
    return sampled;
}

}  // namespace ductile::client
