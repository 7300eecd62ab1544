#pragma once

// The values that JSDL and RSL have in common. What takes a `Word` throws InputError with its name and place.

#include <string>
#include <string_view>

#include "base/text.hpp"
#include "jobfile/description.hpp"

namespace ductile::jobfile {

/// Text from a file, and the element or attribute that it belongs to.
struct Word {
    std::string text;
    std::string name;
    Place place;

    Setting as(std::string option, std::string value) const {
        return {std::move(option), std::move(value), name, place};
    }
    /// "NAME: 'TEXT' `cause`".
    [[noreturn]] void reject(std::string_view cause) const;
};

/// Short and without control characters, for a message.
std::string excerpt(std::string_view text);
/// `path`, which starts from `folder` unless it is absolute.
std::string path_in(const std::string& folder, const std::string& path);

/// As xsd:double spells it: `4`, `4.0`, `+1e3` or `INF`.
double to_number(const Word& word);
/// The same, for a whole number from 1 to the largest size.
int to_count(const Word& word);
/// `true`, `yes` or `1`, and their opposites, in any case.
bool to_truth(const Word& word);

/// Values for the options that take BYTES and T.
std::string to_bytes(const Word& word, double bytes);
std::string to_time(const Word& word, double seconds);

/// The setting for `--name` or `--group`. What such a name cannot hold becomes '_', with a warning.
Setting to_name(const Word& word, std::string option, Description& job);
/// One host: no list, range or count of slots.
std::string to_host_name(const Word& word);
void add_variable(Program& program, const Word& name, std::string value);

bool is_url(std::string_view text);
/// The path that a file: URL or a plain path names. Any other URL is refused.
std::string to_path(const Word& word);
/// A file's name, which may hold a colon, or a file: URL.
std::string name_or_url(const Word& word);
/// Of an absolute path.
std::string to_file_url(const std::string& path);

}  // namespace ductile::jobfile
