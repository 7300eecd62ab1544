#pragma once

// What is said about coupled jobs beside link/coupling_messages.hpp.

#include <string>
#include <vector>

#include "link/coupling_messages.hpp"
#include "model/ids.hpp"

namespace ductile {

/// From `ductile couple`: none of these jobs starts until all have been submitted, or a few seconds have passed.
/// The first could otherwise take all slots, and then wait for the others where it cannot give any back. -> Done.
struct ExpectJobs {
    std::vector<std::string> names;
    int slots = 0;  ///< The least that they need together. A pool that cannot get so many refuses.
    DUCTILE_RECORD("expect_jobs", names, slots)
};

/// One of those will not be submitted, as it was refused or had nothing left to do. -> Done.
struct JobWithheld {
    link::PeerName name;
    int status = 0;
    std::vector<std::string> company;  ///< All that were expected.
    DUCTILE_RECORD("job_withheld", name, status, company)
};

// How two agents make the line of a coupling for their ranks:
//
//   to the side that accepts: ListenForLine -> LineOffered;  to the other: DialLine;  from either: LineFailed

struct ListenForLine {
    JobId job = 0;
    link::CouplingMade made;  ///< For the rank, once the line is there.
    bool is_on_one_node = false;
    DUCTILE_RECORD("listen_for_line", job, made, is_on_one_node)
};

struct LineOffered {
    JobId job = 0;
    link::CouplingId coupling = 0;
    std::vector<std::string> addresses;
    std::string key;
    DUCTILE_RECORD("line_offered", job, coupling, addresses, key)
};

struct DialLine {
    JobId job = 0;
    link::CouplingMade made;
    std::vector<std::string> addresses;
    std::string key;
    DUCTILE_RECORD("dial_line", job, made, addresses, key)
};

struct LineFailed {
    JobId job = 0;
    link::CouplingId coupling = 0;
    std::string cause;
    DUCTILE_RECORD("line_failed", job, coupling, cause)
};

}  // namespace ductile
