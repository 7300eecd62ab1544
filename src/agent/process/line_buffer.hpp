#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace ductile::agent {

/// Holds back the unfinished last line of a stream.
class LineBuffer {
public:
    /// A longer line is given out in pieces.
    static constexpr size_t max_line_bytes = size_t{1} << 20;

    /// Gives the lines that `bytes` complete.
    std::string add(std::string_view bytes) {
        const size_t complete = bytes.rfind('\n') + 1;
        std::string lines = complete > 0 ? take_rest().append(bytes.substr(0, complete)) : std::string();
        rest_ += bytes.substr(complete);
        if (rest_.size() >= max_line_bytes) lines += take_rest();
        return lines;
    }

    bool has_rest() const { return !rest_.empty(); }
    std::string take_rest() { return std::exchange(rest_, {}); }

private:
    std::string rest_;
};

}  // namespace ductile::agent
