#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "io/event_loop.hpp"

namespace ductile::agent {

/// One end of the making of a coupling's line, which is a TCP connection. Each end shows the other one half of a key,
/// since a port may be anybody's at another of a host's addresses, and anybody may dial it.
///
/// The callbacks come from the loop, once in all, and must not destroy this.
class LineMaker {
public:
    using OnMade = std::function<void(Descriptor line)>;
    using OnFailed = std::function<void(const std::string& cause)>;

    LineMaker(io::EventLoop& loop, OnMade on_made) : loop_(loop), on_made_(std::move(on_made)) {}
    LineMaker(const LineMaker&) = delete;
    LineMaker& operator=(const LineMaker&) = delete;

    /// Gives the addresses to dial. The other end has the deadline. Throws Error.
    std::vector<std::string> listen(const std::string& address, const std::string& key);
    void dial(const std::vector<std::string>& addresses, const std::string& key, OnFailed on_failed);

private:
    struct Candidate {
        Descriptor socket;
        std::string heard;
        io::Watch watch;
    };

    void accept();
    void greet(int number);
    void read(int number);
    void drop(int number, const std::string& cause);
    void stop();

    io::EventLoop& loop_;
    OnMade on_made_;
    OnFailed on_failed_;
    std::string own_half_;
    std::string other_half_;
    Descriptor listener_;
    io::Watch accepting_;
    io::Watch deadline_;
    int last_number_ = 0;
    std::map<int, Candidate> candidates_;
    std::string last_cause_ = "no answer";
};

}  // namespace ductile::agent
