#include "jobfile/description.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "jobfile/jsdl.hpp"
#include "jobfile/rsl_reader.hpp"

namespace ductile::jobfile {

const Setting* find(const Settings& settings, std::string_view option) {
    const auto found = std::ranges::find(settings, option, &Setting::option);
    return found == settings.end() ? nullptr : &*found;
}

void Description::stage(Place place, Transfer transfer) {
    if (files.staging.size() == max_transfers)
        refuse(place, fmt::format("more than {} files are staged; stage their folder", max_transfers));
    files.staging.push_back(std::move(transfer));
}

bool is_group_option(std::string_view option) {
    return is_one_of(option, {"-n", "--allow", "--group", "--directory", "--restart-arg"});
}

Description read_description(std::string_view text, std::string_view name, const Surroundings& surroundings) {
    if (text.size() > max_file_bytes) refuse({}, fmt::format("the file is larger than {} bytes", max_file_bytes));
    // What may stand before the '<' is white space, a byte-order mark, and the zero bytes of UTF-16.
    using namespace std::string_view_literals;
    const size_t first = text.find_first_not_of(" \t\r\n\xef\xbb\xbf\xfe\xff\0"sv);
    if (first != std::string_view::npos && text[first] == '<') return read_jsdl(text, surroundings);
    return read_rsl(text, lower_case(name).ends_with(".xrsl") ? Dialect::arc : Dialect::globus, surroundings);
}

}  // namespace ductile::jobfile
