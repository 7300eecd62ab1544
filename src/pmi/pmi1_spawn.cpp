#include "pmi/pmi1_spawn.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ductile::pmi {

std::optional<Spawn> SpawnReader::take(std::string_view line) {
    bytes_ += line.size() + 1;
    if (bytes_ > max_bytes) reject("more than " + std::to_string(max_bytes) + " bytes");
    is_in_block_ = line != "endcmd";
    if (is_in_block_) {
        const size_t equals = line.find('=');
        if (equals == std::string_view::npos) reject("a line break in an argument");
        fields_[std::string(line.substr(0, equals))] = line.substr(equals + 1);
        return std::nullopt;
    }

    Spawn::Program program{.command = {field("execname")}, .count = count("nprocs"), .info = pairs("info")};
    for (int i = 0; i < count("argcnt"); ++i) program.command.push_back(field("arg" + std::to_string(i + 1)));
    spawn_.programs.push_back(std::move(program));
    spawn_.values.merge(pairs("preput"));
    const bool is_last = count("spawnssofar") == count("totspawns");
    fields_.clear();
    if (!is_last) return std::nullopt;
    return std::exchange(*this, {}).spawn_;
}

void SpawnReader::reject(const std::string& fault) {
    *this = {};
    throw Error("wrote a spawn request with " + fault + " to its PMI socket");
}

const std::string& SpawnReader::field(const std::string& name) {
    const auto found = fields_.find(name);
    if (found == fields_.end()) reject("no \"" + name + "\"");
    return found->second;
}

int SpawnReader::count(const std::string& name) {
    const int number = number_in<int>(field(name)).value_or(-1);
    if (number < 0) reject("a bad \"" + name + "\"");
    return number;
}

std::map<std::string, std::string> SpawnReader::pairs(const std::string& stem) {
    std::map<std::string, std::string> found;
    for (int i = 0; fields_.contains(stem + "_num") && i < count(stem + "_num"); ++i) {
        found[field(stem + "_key_" + std::to_string(i))] = field(stem + "_val_" + std::to_string(i));
    }
    return found;
}

std::string spawn_result(const Spawn& spawn, const Outside::Answer& answer) {
    if (!answer.succeeded) return "cmd=spawn_result rc=-1 msg=see_the_message_of_ductile_run";
    // MPICH reads this line into 1,024 bytes. Without the list, it takes all processes for started.
    constexpr size_t most_list_bytes = 960;
    constexpr std::string_view started = ",0";
    constexpr std::string_view not_started = ",42";  // Its MPI_ERR_SPAWN.
    std::string codes;
    for (size_t program = 0; program < spawn.programs.size(); ++program) {
        for (int i = 0; i < spawn.programs[program].count && codes.size() <= most_list_bytes; ++i) {
            codes += i < answer.started.at(program) ? started : not_started;
        }
    }
    const bool has_list = !codes.empty() && codes.size() <= most_list_bytes;
    return "cmd=spawn_result rc=0" + (has_list ? " errcodes=" + codes.substr(1) : "");
}

}  // namespace ductile::pmi
