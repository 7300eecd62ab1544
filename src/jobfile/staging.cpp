#include "jobfile/staging.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <random>

namespace ductile::jobfile {
namespace {

namespace fs = std::filesystem;

bool is_within(const fs::path& inner, const fs::path& outer) {
    const fs::path way = fs::weakly_canonical(inner).lexically_relative(fs::weakly_canonical(outer));
    return !way.empty() && *way.begin() != "..";
}

/// Runs `work`, and words its failure.
template <class Work>
void attempt(const std::string& operation, Work work) {
    try {
        work();
    } catch (const fs::filesystem_error& error) {
        throw Error(fmt::format("cannot {}: {}", operation, error.code().message()));
    } catch (const InputError& error) {
        throw InputError(fmt::format("cannot {}: {}", operation, error.what()));
    }
}

void check_room(const std::string& to, Creation creation) {
    if (creation == Creation::dont_overwrite && fs::exists(to))
        throw InputError("that exists, and the CreationFlag is dontOverwrite");
}

/// A name that ends in '/' is the folder for a file.
std::string destination(const std::string& from, const std::string& to) {
    return to.ends_with('/') && !fs::is_directory(from) ? to + fs::path(from).filename().string() : to;
}

void check_copy(const std::string& from, const std::string& place, Creation creation) {
    const std::string to = destination(from, place);
    if (!fs::exists(from)) throw InputError("there is no such file");
    if (is_same_file(from, to)) return;
    check_room(to, creation);
    if (!fs::is_directory(from)) {
        // Reading a pipe or a device might never end.
        if (!fs::is_regular_file(from)) throw InputError("it is neither a file nor a folder");
        if (fs::is_directory(to)) throw InputError("that is a folder; end its name with '/' to copy into it");
        return;
    }
    if (creation == Creation::append) throw InputError("a folder cannot be appended");
    if (is_within(to, from)) throw InputError("a folder cannot be copied into itself");
}

void append(const std::string& from, const std::string& to) {
    std::ifstream source(from, std::ios::binary);
    std::ofstream target(to, std::ios::binary | std::ios::app);
    if (source && fs::file_size(from) > 0) target << source.rdbuf();
    target.close();
    if (!source || !target) throw fs::filesystem_error("append", std::error_code(errno, std::generic_category()));
}

/// A copy that is cut short, by a full disk or a batch job's end, leaves the earlier file as it was.
void replace(const fs::path& from, const fs::path& to) {
    if (fs::is_directory(from)) {
        fs::create_directory(to, from);
        for (const fs::directory_entry& entry : fs::directory_iterator(from))
            replace(entry, to / entry.path().filename());
        return;
    }
    const fs::path target = fs::weakly_canonical(to);
    const bool is_in_the_way =
        fs::exists(target) && (!fs::is_regular_file(target) || ::access(target.c_str(), W_OK) != 0);
    if (is_in_the_way || ::access(target.parent_path().c_str(), W_OK) != 0) {
        return fs::copy(from, target, fs::copy_options::overwrite_existing);
    }
    const fs::path draft = target.parent_path() / fmt::format(".ductile-{:x}", std::random_device()());
    try {
        fs::copy(from, draft);
        fs::rename(draft, target);
    } catch (const fs::filesystem_error&) {
        ::unlink(draft.c_str());
        throw;
    }
}

void copy(const std::string& from, const std::string& place, Creation creation) {
    const std::string to = destination(from, place);
    if (is_same_file(from, to)) return;
    fs::create_directories(fs::path(to).parent_path());
    if (creation == Creation::append && fs::exists(to)) return append(from, to);
    replace(from, to);
}

std::string copying(const std::string& from, const std::string& to) { return fmt::format("stage {} to {}", from, to); }

}  // namespace

bool is_same_file(const std::string& one, const std::string& other) {
    std::error_code either_is_missing;
    return fs::equivalent(one, other, either_is_missing);
}

void Staging::stage_in(bool resumes) {
    std::vector<const Transfer*> incoming;
    for (const Transfer& transfer : transfers_) {
        const std::string& file = transfer.file;
        attempt("look at " + file, [&] {
            if (fs::is_directory(fs::weakly_canonical(file))) earlier_folders_.insert(file);
        });
        if (!transfer.source.empty() && !(resumes && ::access(file.c_str(), F_OK) == 0)) {
            attempt(copying(transfer.source, file), [&] { check_copy(transfer.source, file, transfer.creation); });
            incoming.push_back(&transfer);
        }
        // Better now than after hours of work.
        if (transfer.target.empty()) continue;
        attempt(copying(file, transfer.target), [&] {
            const std::string target = destination(file, transfer.target);
            if (!is_same_file(file, target)) check_room(target, transfer.creation);
        });
    }
    for (const Transfer* transfer : incoming) {
        attempt(copying(transfer->source, transfer->file),
                [&] { copy(transfer->source, transfer->file, transfer->creation); });
    }
    for (const Transfer& transfer : transfers_) {
        if (!transfer.is_executable) continue;
        attempt(fmt::format("make {} executable", transfer.file), [&] {
            if (::access(transfer.file.c_str(), X_OK) == 0) return;  // It may be somebody else's.
            fs::permissions(transfer.file, fs::perms::owner_exec, fs::perm_options::add);
        });
    }
}

std::vector<std::string> Staging::stage_out(Ending ending) {
    std::vector<std::string> failures;
    const auto try_to = [&failures](const std::string& operation, const auto& work) {
        try {
            attempt(operation, work);
        } catch (const Error& error) {
            failures.emplace_back(error.what());
        }
    };
    std::vector<std::string> needed;
    for (const Transfer& transfer : transfers_) {
        if (!transfer.source.empty()) needed.push_back(transfer.source);
        if (transfer.target.empty()) continue;
        try_to(copying(transfer.file, transfer.target), [&] {
            needed.push_back(destination(transfer.file, transfer.target));
            check_copy(transfer.file, transfer.target, transfer.creation);
            const bool replaces = transfer.creation != Creation::append && fs::exists(needed.back()) &&
                                  !is_same_file(transfer.file, needed.back());
            if (replaces && ending != Ending::success) {
                throw InputError("that exists, and the job has not ended with status 0");
            }
            copy(transfer.file, transfer.target, transfer.creation);
        });
    }
    if (!failures.empty() || ending == Ending::unfinished) return failures;
    for (const Transfer& transfer : transfers_) {
        const std::string& file = transfer.file;
        if (!transfer.delete_at_end || earlier_folders_.contains(file)) continue;
        try_to("delete " + file, [&] {
            const auto is_touched = [&file](const std::string& path) { return is_within(path, file); };
            if (std::ranges::none_of(needed, is_touched)) fs::remove_all(file);
        });
    }
    return failures;
}

bool Staging::has_work_at_end() const {
    return std::ranges::any_of(
        transfers_, [](const Transfer& transfer) { return !transfer.target.empty() || transfer.delete_at_end; });
}

}  // namespace ductile::jobfile
