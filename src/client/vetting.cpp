#include "client/vetting.hpp"

namespace ductile::client {

std::string vet(const link::Vet& /*order*/, const Communicators& /*communicators*/, link::Member /*self*/) {
    return "";
}

}  // namespace ductile::client
