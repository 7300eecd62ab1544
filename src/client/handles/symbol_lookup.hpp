#pragma once

// A library that is loaded in the middle of an epoch must be watched before its code runs. A wrapper around dlopen
// would change which file is loaded, because dlopen searches the paths of its caller. So Ductile acts in the dlsym
// that follows, by which the program gets at that code.

namespace ductile::client {

/// A stand-in for dlsym that lets the call redirection catch up first.
void* watched_dlsym();

}  // namespace ductile::client
