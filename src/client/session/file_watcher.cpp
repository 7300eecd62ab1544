#include "client/session/file_watcher.hpp"

#include <ductile/ductile.h>

#include "client/open_streams.hpp"

extern "C" {
[[gnu::weak, gnu::visibility("default")]] void ductile_files_pause();
[[gnu::weak, gnu::visibility("default")]] void ductile_files_resume(bool begins_epoch);
[[gnu::weak, gnu::visibility("default")]] void ductile_files_leave();
[[gnu::weak, gnu::visibility("default")]] const char* ductile_files_list();
}

namespace ductile::client {

std::string list_open_files(bool passes_them_on) {
    if (ductile_files_list == nullptr) return "";
    flush_open_streams();
    const char* const compressed = ductile_files_list();
    if (compressed == nullptr || !passes_them_on) return "";
    return std::string("no other process can go on with the compressed file ") + compressed +
           "; open it for appending in each epoch, and close it there";
}

BetweenEpochs::BetweenEpochs() {
    if (ductile_files_pause == nullptr) return;
    flush_open_streams();
    ductile_files_pause();
}

BetweenEpochs::~BetweenEpochs() {
    if (ductile_files_resume == nullptr) return;
    ductile_files_resume(begins_epoch_ == true);
    if (begins_epoch_ == false && ductile_has_left() == 1) ductile_files_leave();
}

}  // namespace ductile::client
