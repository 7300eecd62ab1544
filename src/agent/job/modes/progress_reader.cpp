#include "agent/job/modes/progress_reader.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "protocol/planned_resize.hpp"

namespace ductile::agent {
namespace {

constexpr Duration reading_interval = std::chrono::milliseconds(200);
/// Of a program that writes more than this between two looks, the rest is passed over.
constexpr off_t most_bytes_per_look = 1 << 18;

}  // namespace

ProgressReader::ProgressReader(LocalJob& job, std::string file)
    : job_(job),
      pattern_(job.spec.recipe.progress),
      file_(std::move(file)),
      polling_(job.node.loop.every(reading_interval, [this] { report(); })) {
    struct stat status {};
    if (::stat(file_.c_str(), &status) != 0) return;
    inode_ = status.st_ino;
    offset_ = status.st_size;
}

void ProgressReader::overhear(std::string_view text) {
    if (file_.empty()) scan(text);
}

void ProgressReader::report() {
    if (!file_.empty()) read_file();
    send();
}

void ProgressReader::read_file() {
    const Descriptor file(::open(file_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    struct stat status {};
    if (!file || ::fstat(file.get(), &status) != 0) return;
    if (std::exchange(inode_, status.st_ino) != status.st_ino) offset_ = 0;
    // A program may cut its log back to where its restart file was written. What is left then is no news.
    offset_ = std::clamp(offset_, status.st_size - most_bytes_per_look, status.st_size);
    std::string bytes(static_cast<size_t>(status.st_size - offset_), '\0');
    const ssize_t got = ::pread(file.get(), bytes.data(), bytes.size(), offset_);
    if (got <= 0) return;
    offset_ += got;
    scan(lines_.add(std::string_view(bytes).substr(0, static_cast<size_t>(got))));
}

void ProgressReader::scan(std::string_view text) {
    if (text.find_first_of("0123456789") == std::string_view::npos) return;
    std::string plain(text);
    std::ranges::replace(plain, '\r', '\n');
    const std::vector<std::string_view> lines = split(plain, '\n');
    const auto takes = [this](std::string_view line) {
        const std::optional<uint64_t> step = pattern_.step_in(line);
        if (step && std::exchange(step_, step) != step) seen_ = monotonic_now();
        return step.has_value();
    };
    // The very first says where this start has begun. After that only the latest matters.
    if (!step_ && std::ranges::any_of(lines, takes)) send();
    if (step_) static_cast<void>(std::any_of(lines.rbegin(), lines.rend(), takes));
}

void ProgressReader::send() {
    if (!step_ || job_.is_closing || std::exchange(reported_, step_) == step_) return;
    job_.send(StepsCounted{.job = job_.id, .epoch = epoch_, .calls = *step_, .elapsed = seen_ - began_});
}

}  // namespace ductile::agent
