#include "client/renewal/library_reset.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "client/elf/mpi_library.hpp"

namespace ductile::client {
namespace {

// Some MPIs have over 100 MiB of variables, nearly all zero and never touched. Working in pieces keeps it so.
constexpr size_t piece_bytes = 4096;

bool is_zero(Bytes piece) {
    static constexpr std::array<std::byte, piece_bytes> zeros{};
    return std::memcmp(piece.data(), zeros.data(), piece.size()) == 0;
}

}  // namespace

LibraryImage::LibraryImage() {
    std::vector<LoadedObject> objects = loaded_objects();
    const LoadedObject executable = objects.front();
    std::erase_if(objects, [](const LoadedObject& object) {
        const MpiPart part = mpi_part(object);
        return part != MpiPart::core && part != MpiPart::fortran;
    });
    for (const LoadedObject& object : objects) {
        for (const Bytes range : object.variables()) save(range);
    }

    // A library's variable that the executable names, such as Open MPI's MPI_COMM_WORLD, has been moved into it.
    // Constants among them, such as vtables, lie in memory that cannot be written and need no reset.
    const std::vector<Bytes> writable = executable.variables();
    executable.for_each_import([&](const Import& import) {
        if (import.kind == Import::Kind::copy &&
            std::ranges::any_of(writable, [&](Bytes range) { return lies_in(range, import.place.data()); }) &&
            std::ranges::any_of(objects, [&](const auto& object) { return object.definition_of(import.symbol); })) {
            save(import.place);
        }
    });
}

void LibraryImage::save(Bytes range) {
    for (size_t offset = 0; offset < range.size(); offset += piece_bytes) {
        Piece& piece = pieces_.emplace_back();
        piece.place = range.subspan(offset, std::min(piece_bytes, range.size() - offset));
        if (!is_zero(piece.place)) piece.content.assign(piece.place.begin(), piece.place.end());
    }
}

void LibraryImage::restore() const {
    for (const Piece& piece : pieces_) {
        if (!piece.content.empty()) {
            std::memcpy(piece.place.data(), piece.content.data(), piece.place.size());
        } else if (!is_zero(piece.place)) {
            std::memset(piece.place.data(), 0, piece.place.size());
        }
    }
}

}  // namespace ductile::client
