#pragma once

// What `ductile doctor` finds. These records are its JSON, and so a promise: add fields, and never rename.

#include <string>
#include <vector>

#include "base/record.hpp"

namespace ductile::cli {

enum class Verdict { ok, warning, failed, skipped };
constexpr auto enum_names(Verdict /*tag*/) { return std::array{"ok", "warning", "failed", "skipped"}; }

struct Check {
    std::string name;
    Verdict result = Verdict::ok;
    std::string detail;
    DUCTILE_RECORD("check", name, result, detail)
};

struct Diagnosis {
    bool ok = true;   ///< No check has failed.
    std::string mpi;  ///< The library's own name for itself; empty when it did not start.
    std::vector<Check> checks;
    DUCTILE_RECORD("diagnosis", ok, mpi, checks)
};

}  // namespace ductile::cli
