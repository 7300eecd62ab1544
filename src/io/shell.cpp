#include "io/shell.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace ductile::io {

std::string shell_quote(std::string_view text) {
    constexpr std::string_view plain = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-./:,+@";
    // A word with '=' could be taken for an assignment, unless it is an option.
    const std::string harmless = std::string(plain) + (text.starts_with('-') ? "=" : "");
    if (!text.empty() && text.find_first_not_of(harmless) == std::string_view::npos) return std::string(text);

    std::string word = "'";
    for (const char character : text) {
        // A login shell may be csh, where '!' is special between quotes, or fish, where a backslash is.
        if (character == '\'' || character == '!' || character == '\\') {
            word += {'\'', '\\', character, '\''};
        } else {
            word += character;
        }
    }
    return word + "'";
}

std::string shell_join(const std::vector<std::string>& words) {
    std::vector<std::string> quoted;
    quoted.reserve(words.size());
    for (const std::string& word : words) quoted.push_back(shell_quote(word));
    return join(quoted, " ");
}

std::vector<std::string> shell_split(std::string_view line) {
    std::vector<std::string> words;
    bool in_word = false;
    char open_quote = 0;
    for (size_t i = 0; i < line.size(); ++i) {
        const char character = line[i];
        if (open_quote == 0 && trim(line.substr(i, 1)).empty()) {
            in_word = false;
            continue;
        }
        if (!in_word) words.emplace_back();
        in_word = true;
        const bool escapes = character == '\\' && i + 1 < line.size() &&
                             (open_quote == 0 || (open_quote == '"' && (line[i + 1] == '"' || line[i + 1] == '\\')));
        if (escapes) {
            words.back() += line[++i];
        } else if (open_quote == 0 && (character == '\'' || character == '"')) {
            open_quote = character;
        } else if (character == open_quote) {
            open_quote = 0;
        } else {
            words.back() += character;
        }
    }
    if (open_quote != 0) throw InputError("the command \"" + std::string(line) + "\" has a quote that is not closed");
    return words;
}

}  // namespace ductile::io
