#include "agent/process/process_table.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include <array>
#include <ctime>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace ductile::agent {

std::vector<int> numbered_entries(const char* folder) {
    std::vector<int> numbers;
    DIR* listing = ::opendir(folder);
    if (listing == nullptr) return numbers;
    while (const dirent* entry = ::readdir(listing)) {
        if (const auto number = number_in<int>(entry->d_name)) numbers.push_back(*number);
    }
    ::closedir(listing);
    return numbers;
}

ProcessTable::ProcessTable() {
    for (const int pid : numbered_entries("/proc")) {
        const Descriptor file(::open(("/proc/" + std::to_string(pid) + "/stat").c_str(), O_RDONLY | O_CLOEXEC));
        std::array<char, 128> bytes{};
        const ssize_t count = ::read(file.get(), bytes.data(), bytes.size());
        if (count <= 0) continue;
        // "PID (NAME) STATE PARENT ...", where the name may hold anything.
        const std::string_view line(bytes.data(), static_cast<size_t>(count));
        const size_t name_end = line.rfind(')');
        if (name_end == std::string_view::npos || name_end + 4 >= line.size()) continue;
        states_[pid] = line[name_end + 2];
        if (states_[pid] != 'Z')
            children_.emplace(number_in<int>(split(line.substr(name_end + 4), ' ').front()).value_or(0), pid);
    }
}

std::vector<int> ProcessTable::family(int pid) const {
    std::vector<int> found{pid};
    // The snapshot is not atomic, so a pid that was reused meanwhile could close a circle.
    for (size_t next = 0; next < found.size() && found.size() <= states_.size(); ++next) {
        for (auto [child, end] = children_.equal_range(found[next]); child != end; ++child)
            found.push_back(child->second);
    }
    return found;
}

bool is_dying(int pid) {
    constexpr unsigned exiting_flag = 4;  // The kernel's PF_EXITING.
    std::string line;
    if (!std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), line, '\0')) return true;
    // "PID (NAME) STATE PARENT GROUP SESSION TERMINAL FOREGROUND FLAGS ..."
    std::istringstream fields(line.substr(line.rfind(')') + 1));
    std::string skipped;
    for (int field = 0; field < 6; ++field) fields >> skipped;
    unsigned flags = 0;
    fields >> flags;
    return (flags & exiting_flag) != 0;
}

Activity activity_of(int pid) {
    Activity activity;
    const std::string folder = "/proc/" + std::to_string(pid);
    for (const char* name : {"/io", "/status"}) {
        std::ifstream file(folder + name);
        for (std::string line; std::getline(file, line);) {
            std::string key;
            uint64_t count = 0;
            std::istringstream(line) >> key >> count;
            if (key == "read_bytes:" || key == "write_bytes:") activity.storage_bytes += count;
            if (key == "rchar:" || key == "wchar:" || key == "voluntary_ctxt_switches:") activity.events += count;
            if (line.starts_with("State:\tD")) activity.waits_for_disk = true;
        }
    }
    clockid_t clock = 0;
    timespec used{};
    if (::clock_getcpuclockid(pid, &clock) == 0 && ::clock_gettime(clock, &used) == 0) {
        activity.events += static_cast<uint64_t>(used.tv_sec * 10 + used.tv_nsec / 100'000'000);
    }
    long call = -1;
    activity.sleeps =
        std::ifstream(folder + "/syscall") >> call && (call == SYS_clock_nanosleep || call == SYS_nanosleep);
    return activity;
}

Disposition disposition_of(int pid, int signal) {
    Disposition found = Disposition::fatal;
    std::ifstream status("/proc/" + std::to_string(pid) + "/status");
    for (std::string line; std::getline(status, line);) {
        std::string key;
        uint64_t mask = 0;
        if (!(std::istringstream(line) >> key >> std::hex >> mask) || (mask >> (signal - 1) & 1) == 0) continue;
        if (key == "SigCgt:" || key == "SigBlk:") return Disposition::handled;
        if (key == "SigIgn:") found = Disposition::ignored;
    }
    return found;
}

}  // namespace ductile::agent
