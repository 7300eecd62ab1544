#include <algorithm>
#include <set>
#include <string>

#include "base/error.hpp"
#include "model/host_list.hpp"
#include "target.hpp"

namespace ductile::fuzz {
namespace {

template <class Parse>
void check(Parse parse) {
    std::vector<Host> hosts;
    try {
        hosts = parse();
    } catch (const InputError& error) {
        return require(std::ranges::none_of(std::string_view(error.what()), is_control), "a refusal is one plain line");
    }
    require(!hosts.empty() && hosts.size() <= max_hosts, "there are 1 to max_hosts hosts");
    std::set<std::string_view> names;
    for (const Host& host : hosts) {
        require(!host.name.empty() && names.insert(host.name).second, "each host has a name of its own");
        require(!host.name.starts_with('-') && !host.user.starts_with('-'), "ssh takes no name for an option");
        const std::string word = host.user + host.name;
        require(word.find(' ') == std::string::npos && std::ranges::none_of(word, is_control), "a name is one word");
        require(host.slots >= 0 && host.slots <= max_slots_per_host, "slots are within their limit");
    }
}

}  // namespace
}  // namespace ductile::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace ductile;
    const std::string_view text = fuzz::as_text(data, size);
    fuzz::check([text] { return parse_host_list(text); });
    fuzz::check([text] {
        return parse_host_file(text, "hosts", text.size() % 2 == 0 ? BareHost::by_spelling : BareHost::one_slot);
    });
    return 0;
}
