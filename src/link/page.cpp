#include "link/page.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/error.hpp"

namespace ductile::link {

void UnmapPage::operator()(Page* page) const { ::munmap(page, sizeof(Page)); }

Descriptor create_page() {
    Descriptor file(::memfd_create("ductile-page", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!file || ::ftruncate(file.get(), sizeof(Page)) != 0 || ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) {
        throw_errno("cannot create a rank's shared page");
    }
    std::construct_at(map_page(file).get());
    return file;
}

SharedPage map_page(const Descriptor& file) {
    void* memory = ::mmap(nullptr, sizeof(Page), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (memory == MAP_FAILED) throw_errno("cannot map a rank's shared page");
    return SharedPage(static_cast<Page*>(memory));
}

}  // namespace ductile::link
