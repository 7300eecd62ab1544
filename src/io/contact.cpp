#include "io/contact.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/descriptors.hpp"

namespace ductile::io {
namespace {

constexpr size_t key_bytes = 32;
constexpr size_t max_key_file_bytes = 65536;

/// The first line that is neither blank nor a comment.
std::string_view first_entry(std::string_view text) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
    for (const std::string_view line : split(text, '\n')) {
        const std::string_view entry = trim(line.substr(0, line.find('#')));
        if (!entry.empty()) return entry;
    }
    return {};
}

/// Does not wait for the end of the input, which a launcher may keep open.
std::string read_standard_input() {
    constexpr int patience_s = 30;
    std::string text;
    while (text.size() < max_key_file_bytes && first_entry(text.substr(0, text.rfind('\n') + 1)).empty()) {
        pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
        if (poll(&input, 1, patience_s * 1000) == 0) {
            throw Error(fmt::format("the pool's key did not arrive on standard input within {} s", patience_s));
        }
        if (!read_some(STDIN_FILENO, text)) break;
    }
    return text;
}

std::string parse_key(std::string_view text, const std::string& source) {
    const std::string_view key = first_entry(text);
    if (key.size() == 2 * key_bytes && key.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos) {
        return std::string(key);
    }
    const char* found = "does not hold a pool's key";
    if (key.empty()) found = "is empty";
    if (text.find("-----BEGIN") != std::string_view::npos) found = "holds a certificate or a private key";
    throw InputError(fmt::format("{} {}; a pool's key is the {} hexadecimal digits in the file \"key\" of its folder",
                                 source, found, 2 * key_bytes));
}

}  // namespace

std::string generate_key() {
    std::array<unsigned char, key_bytes> bytes{};
    if (getentropy(bytes.data(), bytes.size()) != 0) throw_errno("cannot make a key");
    std::string key;
    for (const unsigned char byte : bytes) key += fmt::format("{:02x}", byte);
    return key;
}

std::string read_key(const std::string& path) {
    if (path == "-") return parse_key(read_standard_input(), "standard input");
    std::string key = parse_key(read_input_file(path, max_key_file_bytes), path);
    struct stat status = {};
    if (stat(path.c_str(), &status) == 0 && (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
        throw InputError(fmt::format("others have access to the key file {} (mode {:o}); run chmod 600 on it", path,
                                     status.st_mode & ACCESSPERMS));
    }
    return key;
}

std::string host_name() {
    utsname system{};
    uname(&system);
    return static_cast<const char*>(system.nodename);
}

bool is_this_host(std::string_view name) {
    const std::string given = lower_case(name);
    const std::string own = lower_case(host_name());
    if (given == "localhost" || given == "127.0.0.1" || given == "::1" || given == own) return true;
    // Where both have a domain, the same first part says nothing.
    return given == own.substr(0, own.find('.')) || own == given.substr(0, given.find('.'));
}

}  // namespace ductile::io
