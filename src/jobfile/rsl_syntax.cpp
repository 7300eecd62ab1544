#include "jobfile/rsl_syntax.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "jobfile/values.hpp"

namespace ductile::jobfile::rsl {
namespace {

constexpr std::string_view white_space = " \t\n\r\v\f";
/// These end an unquoted literal. As in Globus's scanner, `+`, `&` and `|` are special only at its start.
constexpr std::string_view special = "()=<>!\"'^#$ \t\n\r\v\f";
constexpr std::string_view joints = "&|+";
/// Word processors put these in place of quotes and spaces. Unquoted they would silently become part of a value.
constexpr std::string_view look_alikes[] = {"\u201c", "\u201d", "\u2018", "\u2019", "\u00a0"};

bool is_among(char letter, std::string_view letters) { return letters.find(letter) != std::string_view::npos; }

class Parser {
public:
    Parser(std::string_view text, const Variables& predefined, std::vector<std::string>& warnings)
        : rest_(text), scopes_{predefined}, warnings_(warnings) {}

    Clause parse_file() {
        if (rest_.starts_with(byte_order_mark)) rest_.remove_prefix(byte_order_mark.size());
        if (const size_t zero = rest_.find('\0'); zero != std::string_view::npos) {
            advance(zero);
            refuse(place_, "the file holds a zero byte, as UTF-16 does; save it as UTF-8");
        }
        skip_blanks();
        if (rest_.empty()) refuse(place_, "the file describes no job");
        Clause clause = parse_clause();
        if (!rest_.empty()) unexpected(clause.joint == 0 ? "the end of the file" : "'(' or the end of the file");
        return clause;
    }

private:
    /// Leaves the blanks after it skipped, as do the other parse functions except `parse_piece`.
    Clause parse_clause() {
        Clause clause{.place = place_};
        if (rest_.starts_with('(')) {
            clause.joint = '&';  // People leave it out.
        } else if (!rest_.empty() && is_among(rest_.front(), joints)) {
            clause.joint = advance(1).front();
            skip_blanks();
        } else {
            clause.relation = parse_relation();
            return clause;
        }
        if (!rest_.starts_with('(')) unexpected("'('");
        while (rest_.starts_with('(')) {
            const Place opened = open();
            if (clause.joint != '&') scopes_.emplace_back();
            clause.parts.push_back(parse_clause());
            if (clause.joint != '&') scopes_.pop_back();
            close(opened);
            skip_blanks();
        }
        return clause;
    }

    Relation parse_relation() {
        Relation relation{.place = place_};
        const std::optional<std::string> name = parse_literal();
        if (!name) unexpected("an attribute's name");
        relation.spelling = excerpt(*name);
        relation.name = lower_case(*name);
        std::erase(relation.name, '_');
        skip_blanks();
        for (const std::string_view operation : {"!=", "<=", ">=", "=", "<", ">"}) {
            if (relation.operation.empty() && rest_.starts_with(operation))
                relation.operation = advance(operation.size());
        }
        if (relation.operation.empty()) unexpected(fmt::format("'=' after '{}'", excerpt(*name)));
        skip_blanks();
        while (std::optional<Value> value = parse_value()) {
            if (relation.name == "rslsubstitution") define(*value);
            relation.values.push_back(std::move(*value));
        }
        return relation;
    }

    void define(const Value& pair) {
        if (pair.items.size() != 2 || pair.items[0].is_list || pair.items[1].is_list) {
            refuse(pair.place, "rsl_substitution takes pairs: (NAME VALUE)");
        }
        scopes_.back()[pair.items[0].text] = pair.items[1].text;
    }

    std::optional<Value> parse_value() {
        Value value{.place = place_};
        if (rest_.starts_with('(')) {
            value.is_list = true;
            open();
            while (std::optional<Value> item = parse_value()) value.items.push_back(std::move(*item));
            close(value.place);
            skip_blanks();
            return value;
        }
        std::optional<std::string> text = parse_text();
        if (!text) return std::nullopt;
        value.text = std::move(*text);
        return value;
    }

    /// Pieces are joined by `#`, or by touching where one of them is a variable.
    std::optional<std::string> parse_text() {
        bool was_variable = rest_.starts_with("$(");
        std::optional<std::string> text = parse_piece();
        while (text) {
            const Place place = place_;
            bool is_variable = rest_.starts_with("$(");
            std::optional<std::string> piece = parse_piece();
            if (piece && !was_variable && !is_variable) {
                refuse(place, "two values touch; put a space between them, or '#' to join them");
            }
            if (!piece) {
                skip_blanks();
                if (!rest_.starts_with('#')) break;
                advance(1);
                skip_blanks();
                is_variable = rest_.starts_with("$(");
                piece = parse_piece();
                if (!piece) unexpected("a value after '#'");
            }
            *text += *piece;
            was_variable = is_variable;
        }
        return text;
    }

    std::optional<std::string> parse_piece() { return rest_.starts_with("$(") ? parse_variable() : parse_literal(); }

    /// `$(NAME)` or `$(NAME DEFAULT)`.
    std::string parse_variable() {
        const Place place = place_;
        advance(1);
        open();
        const std::optional<std::string> name = parse_text();
        if (!name) unexpected("a variable's name");
        const std::optional<std::string> fallback = parse_text();
        close(place);
        for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
            const auto found = scope->find(*name);
            if (found == scope->end()) continue;
            expanded_bytes_ += found->second.size();
            if (expanded_bytes_ > max_expanded_bytes) {
                refuse(place, fmt::format("the variables expand to more than {} bytes", max_expanded_bytes));
            }
            return found->second;
        }
        if (!fallback && undefined_.insert(*name).second) {
            warnings_.push_back(at(place, fmt::format("$({}) is not defined here, and so is empty", excerpt(*name))));
        }
        return fallback.value_or("");
    }

    std::optional<std::string> parse_literal() {
        if (rest_.empty()) return std::nullopt;
        if (is_among(rest_.front(), "\"'^")) return parse_quoted();
        if (is_among(rest_.front(), special)) return std::nullopt;
        const std::string_view word = rest_.substr(0, rest_.find_first_of(special));
        for (const std::string_view mark : look_alikes) {
            if (const size_t found = word.find(mark); found != std::string_view::npos) {
                advance(found);
                refuse(place_, fmt::format("'{}' only looks like a quote or a space; type a plain one", mark));
            }
        }
        return std::string(advance(word.size()));
    }

    /// `"..."`, `'...'` or `^X...X`, in which a doubled delimiter stands for itself.
    std::string parse_quoted() {
        const Place opened = place_;
        if (rest_.starts_with('^')) advance(1);
        if (rest_.empty()) unexpected("a delimiter after '^'");
        const char delimiter = advance(1).front();
        std::string text;
        while (true) {
            const size_t end = rest_.find(delimiter);
            if (end == std::string_view::npos) refuse(opened, "this quote is never closed");
            for (const char letter : advance(end)) {
                if (letter == '\n' && text.ends_with('\r')) text.pop_back();
                text += letter;
            }
            advance(1);
            if (!rest_.starts_with(delimiter)) return text;
            text += advance(1);
        }
    }

    Place open() {
        const Place opened = place_;
        if (++depth_ > max_nesting)
            refuse(opened, fmt::format("parentheses are nested more than {} deep", max_nesting));
        advance(1);
        skip_blanks();
        return opened;
    }

    void close(Place opened) {
        if (rest_.empty()) refuse(opened, "this '(' is never closed");
        if (!rest_.starts_with(')')) {
            refuse(place_, fmt::format("'{}' stands before the ')' for line {}, column {}; add the ')', or put the "
                                       "value in quotes",
                                       next_character(), opened.line, opened.column));
        }
        advance(1);
        --depth_;
    }

    void skip_blanks() {
        while (true) {
            advance(std::min(rest_.find_first_not_of(white_space), rest_.size()));
            if (!rest_.starts_with("(*")) return;
            const size_t end = rest_.find("*)", 2);
            if (end == std::string_view::npos) refuse(place_, "this comment is never closed");
            advance(end + 2);
        }
    }

    std::string_view advance(size_t bytes) {
        const std::string_view passed = rest_.substr(0, bytes);
        for (size_t index = 0; index < bytes; ++index) {
            if (rest_[index] == '\n' || (rest_[index] == '\r' && !rest_.substr(index).starts_with("\r\n"))) {
                place_ = {place_.line + 1, 1};
            } else if (starts_character(rest_[index])) {
                ++place_.column;
            }
        }
        rest_.remove_prefix(bytes);
        return passed;
    }

    std::string next_character() const {
        return excerpt({rest_.begin(), std::find_if(rest_.begin() + 1, rest_.end(), starts_character)});
    }

    [[noreturn]] void unexpected(const std::string& wanted) const {
        const std::string found = rest_.empty() ? "the end of the file" : "'" + next_character() + "'";
        refuse(place_, fmt::format("RSL needs {} here, and not {}{}", wanted, found,
                                   rest_.starts_with('#') ? "; a comment is written (* so *)" : ""));
    }

    std::string_view rest_;
    Place place_;
    size_t depth_ = 0;
    size_t expanded_bytes_ = 0;
    std::vector<Variables> scopes_;
    std::set<std::string> undefined_;
    std::vector<std::string>& warnings_;
};

}  // namespace

Clause parse(std::string_view text, const Variables& predefined, std::vector<std::string>& warnings) {
    return Parser(text, predefined, warnings).parse_file();
}

}  // namespace ductile::jobfile::rsl
