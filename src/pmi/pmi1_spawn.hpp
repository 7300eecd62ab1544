#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "pmi/outside.hpp"

namespace ductile::pmi {

/// Reads PMI-1's spawn request: for each program, lines of KEY=VALUE between "mcmd=spawn" and "endcmd".
class SpawnReader {
public:
    static constexpr size_t max_bytes = size_t{4} << 20;

    /// Whether the line belongs to a spawn request.
    bool wants(std::string_view line) const { return is_in_block_ || line == "mcmd=spawn"; }
    /// Gives the request after its last line. Throws Error for a malformed one, and then starts afresh.
    std::optional<Spawn> take(std::string_view line);

private:
    [[noreturn]] void reject(const std::string& fault);
    const std::string& field(const std::string& name);
    int count(const std::string& name);
    std::map<std::string, std::string> pairs(const std::string& stem);

    bool is_in_block_ = false;
    size_t bytes_ = 0;
    std::map<std::string, std::string> fields_;
    Spawn spawn_;
};

/// The answer's line, without its end.
std::string spawn_result(const Spawn& spawn, const Outside::Answer& answer);

}  // namespace ductile::pmi
