#include "client/file_watcher.hpp"

#include "client/open_streams.hpp"

extern "C" {
[[gnu::weak, gnu::visibility("default")]] void ductile_files_pause();
[[gnu::weak, gnu::visibility("default")]] void ductile_files_resume(bool begins_epoch);
}

namespace ductile::client {

BetweenEpochs::BetweenEpochs() {
    if (ductile_files_pause == nullptr) return;
    flush_open_streams();
    ductile_files_pause();
}

BetweenEpochs::~BetweenEpochs() {
    if (ductile_files_resume != nullptr) ductile_files_resume(begins_epoch_);
}

}  // namespace ductile::client
