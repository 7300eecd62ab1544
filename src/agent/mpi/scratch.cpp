#include "agent/mpi/scratch.hpp"

#include <fmt/core.h>
#include <ftw.h>
#include <glob.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"

namespace ductile::agent {
namespace {

void remove_tree(const char* path) {
    constexpr int open_folders = 8;
    const auto remove_entry = [](const char* entry, const struct stat* /*status*/, int /*kind*/, FTW* /*place*/) {
        static_cast<void>(std::remove(entry));
        return 0;
    };
    ::nftw(path, remove_entry, open_folders, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

}  // namespace

Scratch::Scratch() {
    uint64_t random = 0;
    if (::getentropy(&random, sizeof random) != 0) throw_errno("cannot get a random number");
    prefix_ = fmt::format("{}/ductile-{:016x}-", parent, random);
}

void Scratch::sweep() const {
    glob_t found{};
    ::glob((prefix_ + '*').c_str(), GLOB_NOSORT, nullptr, &found);
    for (size_t i = 0; i < found.gl_pathc; ++i) {
        // Anybody can see the prefix, and make a folder that has it.
        struct stat status {};
        if (::lstat(found.gl_pathv[i], &status) == 0 && status.st_uid == ::geteuid()) remove_tree(found.gl_pathv[i]);
    }
    ::globfree(&found);
}

Scratch::Folder::Folder(const Scratch& scratch) : path_(scratch.prefix_ + "XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) throw_errno(fmt::format("cannot make a folder in {}", parent));
}

Scratch::Folder::~Folder() { remove_tree(path_.c_str()); }

}  // namespace ductile::agent
