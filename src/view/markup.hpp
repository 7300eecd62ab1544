#pragma once

// HTML and SVG that cannot hold anybody's text unescaped: markup comes only from literals in the source.

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace ductile::view {

class Markup {
public:
    /// A string literal, checked when compiling.
    struct Pattern {
        consteval Pattern(const char* literal) : text(literal) {}  // NOLINT(google-explicit-constructor)
        std::string_view text;
    };
    /// Longer text is cut, which with the limits on rows bounds the size of a page.
    static constexpr size_t longest_text = 400;

    Markup() = default;
    /// Fills the pattern as fmt does. Numbers and markup go in as they are, and text is escaped.
    template <class... Values>
    explicit Markup(Pattern pattern, const Values&... values) {
        add(pattern, values...);
    }

    template <class... Values>
    void add(Pattern pattern, const Values&... values) {
        text_ += fmt::format(fmt::runtime(pattern.text), admit(values)...);
    }
    /// For a style sheet, whose braces are no fields.
    static Markup verbatim(Pattern literal);

    const std::string& text() const { return text_; }

private:
    template <class Number>
    requires std::is_arithmetic_v<Number>
    static Number admit(Number number) { return number; }
    static std::string_view admit(const Markup& markup) { return markup.text_; }
    static std::string admit(std::string_view text);

    std::string text_;
};

}  // namespace ductile::view
