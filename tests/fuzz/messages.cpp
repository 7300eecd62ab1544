// The input is tried as a frame, and as the fields of every message that daemons and commands exchange.

#include <array>
#include <optional>
#include <string>

#include "all_messages.hpp"
#include "base/error.hpp"
#include "base/packet.hpp"
#include "model/size_set.hpp"
#include "target.hpp"

namespace ductile::fuzz {
namespace {

template <class Work>
bool is_refused(Work work) {
    try {
        work();
        return false;
    } catch (const Error&) {
        return true;
    }
}

void check_frame(std::string_view bytes) {
    if (bytes.size() < frame_header_bytes) return;
    size_t length = 0;
    if (!is_refused([&] { length = frame_length(bytes); }))
        require(length <= max_frame_bytes, "a frame is within its limit");
    std::optional<Packet> packet;
    if (is_refused([&] { packet = from_frame(bytes.substr(frame_header_bytes)); })) return;
    const std::string frame = to_frame(*packet);
    const Packet again = from_frame(std::string_view(frame).substr(frame_header_bytes));
    require(frame_length(frame) == frame.size() - frame_header_bytes, "a frame has the length that it says");
    require(again.kind() == packet->kind() && again.body() == packet->body(), "a frame reads back");
}

/// Reads a record from the front of the bytes, and gives it encoded again. Throws Error.
using Recode = std::string (*)(std::string_view&);

template <class T>
std::string recode(std::string_view& bytes) {
    std::string encoded;
    if constexpr (Record<T>) binary::write(encoded, binary::read<T>(bytes));
    return encoded;
}

template <class... Ts>
constexpr std::array<Recode, sizeof...(Ts)> recoders{recode<Ts>...};

void check_message(Recode codec, std::string_view bytes) {
    std::string encoded;
    if (is_refused([&] { encoded = codec(bytes); })) return;
    std::string_view rest = encoded;
    require(codec(rest) == encoded && rest.empty(), "a message reads back");
    if (encoded.empty()) return;
    rest = std::string_view(encoded).substr(0, encoded.size() - 1);
    require(is_refused([&] { codec(rest); }), "a message that is cut short is refused");
}

/// The one field with rules of its own, on which the coordinator's arithmetic relies.
void check_sizes(std::string_view bytes) {
    SizeSet sizes;
    if (is_refused([&] { sizes = binary::read<SizeSet>(bytes); })) return;
    require(sizes.intersect(SizeSet::any()) == sizes, "sizes from a link are in order");
    require(sizes.empty() || SizeSet::parse(sizes.to_string()).count() == sizes.count(),
            "sizes from a link can be spelled");
}

}  // namespace
}  // namespace ductile::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace ductile::fuzz;
    const std::string_view text = as_text(data, size);
    check_frame(text);
    check_sizes(text);
    // Zeros are empty fields, so with these a short input completes most messages.
    const std::string padded = std::string(text) + std::string(256, '\0');
    for (const Recode codec : recoders<DUCTILE_ALL_MESSAGES>) check_message(codec, padded);
    return 0;
}
