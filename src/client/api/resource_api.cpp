#include <ductile/resources.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "base/error.hpp"
#include "client/api/api_guard.hpp"

using namespace ductile;
using namespace ductile::client;

// Of the map's forms, the host file is the one that needs no parser: `HOST slots=N`.
int ductile_resource_map(ductile_host* hosts, int capacity) {
    return guarded(__func__, [&] {
        if (capacity < 0) throw InputError("a list cannot have " + std::to_string(capacity) + " hosts");
        if (capacity > 0) require_argument(hosts, "hosts");
        const char* path = std::getenv("DUCTILE_HOST_FILE");
        if (path == nullptr || *path == '\0') return 0;
        std::ifstream file(path);
        if (!file) throw_errno(std::string("cannot read the resource map ") + path);

        int count = 0;
        for (std::string name, key; file >> name; ++count) {
            ductile_host host{};
            if (!(std::getline(file, key, '=') >> host.cpus) || key != " slots" || name.size() >= sizeof host.name) {
                throw Error("line " + std::to_string(count + 1) + " of the resource map " + path + " is garbled");
            }
            name.copy(host.name, name.size());
            if (count < capacity) hosts[count] = host;
        }
        return count;
    });
}
