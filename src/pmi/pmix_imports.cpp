#include "pmi/pmix_imports.hpp"

#include <pmix.h>

#include "base/loaded_objects.hpp"

namespace ductile::pmi {

bool redirect_pmix_import(std::string_view function, void* stand_in) {
    bool is_imported = false;
    for (const LoadedObject& object : loaded_objects()) {
        // The address of a function could be that of a stub in the executable. This text lies in the library.
        if (!object.contains(PMIx_Get_version())) continue;
        object.for_each_import([&](const Import& import) {
            if (import.symbol != function) return;
            object.redirect(import, stand_in);
            is_imported = true;
        });
    }
    return is_imported;
}

}  // namespace ductile::pmi
