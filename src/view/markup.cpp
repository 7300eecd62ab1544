#include "view/markup.hpp"

#include "view/wording.hpp"

namespace ductile::view {

Markup Markup::verbatim(Pattern literal) {
    Markup markup;
    markup.text_ = literal.text;
    return markup;
}

std::string Markup::admit(std::string_view text) {
    std::string escaped;
    for (const char c : printable(shortened(text, longest_text))) {
        if (std::string_view("&<>\"'").find(c) == std::string_view::npos) {
            escaped += c;
        } else {
            escaped += fmt::format("&#{};", int{c});
        }
    }
    return escaped;
}

}  // namespace ductile::view
