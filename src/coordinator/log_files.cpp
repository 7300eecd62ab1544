#include "coordinator/log_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <ctime>

#include "base/text.hpp"

namespace ductile::coordinator {
namespace {

std::string stamp(time_t time) {
    tm parts{};
    std::array<char, 32> text{};
    return {text.data(), strftime(text.data(), text.size(), "%Y%m%dT%H%M%SZ", gmtime_r(&time, &parts))};
}

void set_event_log_aside(const io::PoolFolder& folder) {
    struct stat earlier = {};
    if (stat(folder.events_path().c_str(), &earlier) != 0) return;
    const std::string stem = folder.path() + "/events-" + stamp(earlier.st_mtime);
    std::string path = stem + ".jsonl";
    for (int copy = 2; access(path.c_str(), F_OK) == 0; ++copy) path = stem + "-" + std::to_string(copy) + ".jsonl";
    if (rename(folder.events_path().c_str(), path.c_str()) != 0) throw_errno("cannot keep the earlier log as " + path);
}

}  // namespace

void begin_logs(const io::PoolFolder& folder) {
    const std::string path = folder.messages_path();
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!file || dup2(file.get(), STDOUT_FILENO) < 0 || dup2(file.get(), STDERR_FILENO) < 0) {
        throw_errno("cannot write " + path);
    }
    set_event_log_aside(folder);
}

void log_message(std::string_view text) {
    const std::string line = stamp(time(nullptr)) + " " + std::string(trim(text)) + "\n";
    // There is no other place to report that this failed.
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace ductile::coordinator
