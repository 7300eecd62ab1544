#pragma once

// What a rank shows its agent while others wait for it. The job's deadlines count only time without progress.

namespace ductile::client {

/// For each chunk of data that has been moved or copied. Cheap, and any thread may call it.
void note_progress() noexcept;

/// While one exists, Ductile has called into the program, which may take as long as it works.
class ProgramsTurn {
public:
    ProgramsTurn() noexcept;
    ~ProgramsTurn();
    ProgramsTurn(const ProgramsTurn&) = delete;
    ProgramsTurn& operator=(const ProgramsTurn&) = delete;
};

}  // namespace ductile::client
