#include "pmi/pmi1_engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ductile::pmi {
namespace {

std::string excerpt_of(std::string_view line) {
    std::string excerpt(line.substr(0, 60));
    std::ranges::replace_if(
        excerpt, [](char c) { return c < ' ' || c > '~'; }, '?');
    return excerpt;
}

[[noreturn]] void reject(std::string_view fault, std::string_view line) {
    throw Error(fmt::format("wrote {} to its PMI socket: \"{}\"", fault, excerpt_of(line)));
}

/// MPICH puts a file's path in hexadecimal. Empty for any other value.
std::string announced_file(std::string_view value) {
    constexpr std::string_view prefix = "/dev/shm/mpich_";
    std::string path;
    for (unsigned char byte = 0; value.size() >= 2; value.remove_prefix(2)) {
        if (std::from_chars(value.data(), value.data() + 2, byte, 16).ptr != value.data() + 2 || byte == 0) break;
        path += static_cast<char>(byte);
    }
    return path.starts_with(prefix) && path.find('/', prefix.size()) == std::string::npos ? path : "";
}

/// MPICH 5 names them by the 32-bit FNV-1a of the world's name, and by the node's number.
std::vector<std::string> files_named_after(const Layout& layout) {
    if (layout.local_ranks().empty()) return {};
    uint32_t hash = 0x811c9dc5;
    for (const char byte : layout.name()) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x1000193;
    const std::string ending = fmt::format("{:x}_{}", hash, layout.node_of(layout.local_ranks().front()));
    return {"/dev/shm/mpich_shm_" + ending, "/dev/shm/mpich_vci_" + ending};
}

/// The answer to an extension of older Intel MPIs, as Intel's launcher gives it.
std::string ranks_by_host(const Layout& layout) {
    std::string hosts;
    for (int node = 0; node < std::ssize(layout.nodes()); ++node) {
        const std::string& name = layout.nodes()[static_cast<size_t>(node)];
        hosts += fmt::format("{} {} ", name.size(), name);
        for (const int rank : layout.ranks_on(node)) hosts += fmt::format("{},", rank);
        hosts += ' ';
    }
    // The length counts the end of the line, and one more.
    return fmt::format("put_ranks2hosts {} {}\n{}", hosts.size() + 2, layout.nodes().size(), hosts);
}

}  // namespace

/// A line of KEY=VALUE words.
class Pmi1Engine::Request {
public:
    explicit Request(std::string_view line) : line_(line) {}

    std::string_view line() const { return line_; }

    /// `value` comes last, and takes the rest of the line with any spaces.
    std::string_view field(std::string_view name) const {
        for (const std::string_view word : split_words(line_)) {
            if (!word.starts_with(name) || !word.substr(name.size()).starts_with('=')) continue;
            const size_t start = static_cast<size_t>(word.data() - line_.data()) + name.size() + 1;
            return name == "value" ? line_.substr(start) : word.substr(name.size() + 1);
        }
        reject(fmt::format("a request without \"{}\"", name), line_);
    }

    int number(std::string_view name) const {
        if (const auto value = number_in<int>(field(name))) return *value;
        reject("a bad number", line_);
    }

private:
    std::string_view line_;
};

Pmi1Engine::Pmi1Engine(const Layout& layout, Host& host, Reply reply, const std::map<std::string, std::string>& values)
    : layout_(layout),
      host_(host),
      reply_(std::make_shared<Reply>(std::move(reply))),
      shared_files_(files_named_after(layout)) {
    for (const int rank : layout.local_ranks()) clients_[rank];
    for (const auto& [key, value] : values) values_.preset(key, value);
    // Without the key, MPICH finds out the same by exchanging host names.
    const std::string mapping = process_mapping(layout);
    if (mapping.size() <= max_mapping_bytes) values_.preset("PMI_process_mapping", mapping);
}

void Pmi1Engine::receive(int rank, std::string_view bytes) {
    Client& client = clients_.at(rank);
    while (!bytes.empty()) {
        const size_t end = bytes.find('\n');
        client.unfinished_line += bytes.substr(0, end);
        if (client.unfinished_line.size() > max_line_bytes) {
            reject("an overlong line", std::exchange(client.unfinished_line, {}));
        }
        if (end == std::string_view::npos) return;
        bytes.remove_prefix(end + 1);
        take_line(rank, client, std::exchange(client.unfinished_line, {}));
    }
}

void Pmi1Engine::take_line(int rank, Client& client, std::string_view line) {
    if (client.spawn.wants(line)) {
        if (auto request = client.spawn.take(line)) spawn(rank, *std::move(request));
        return;
    }
    const Request request(line);
    const std::string_view command = request.field("cmd");
    if (command == "abort") return host_.rank_aborted(rank, request.number("exitcode"));
    // Not a part of PMI: src/spawned sends it.
    if (command == "ductile_parent_left") return host_.outside().leave_parent();
    if (client.is_in_barrier) reject("a request from within a barrier", line);
    if (command == "init") return initialize(rank, client, request);
    if (!client.is_initialized) reject("a request before \"init\"", line);
    if (command == "barrier_in") return enter_barrier(client);
    if (command == "get") return get(rank, request);
    if (command == "finalize") {
        client.is_initialized = false;
        host_.rank_finalized(rank);
        return (*reply_)(rank, "cmd=finalize_ack\n");
    }
    if (!serve_name(rank, request)) (*reply_)(rank, answer(rank, request) + '\n');
}

Outside::Done Pmi1Engine::answering(int rank, std::function<std::string(const Outside::Answer&)> line_for) const {
    return [weak = std::weak_ptr(reply_), rank, line_for = std::move(line_for)](const Outside::Answer& answer) {
        if (const auto reply = weak.lock()) (*reply)(rank, line_for(answer) + '\n');
    };
}

void Pmi1Engine::spawn(int rank, Spawn request) {
    request.group = layout_.app_of(rank);
    host_.outside().spawn(request,
                          answering(rank, [request](const auto& answer) { return spawn_result(request, answer); }));
}

bool Pmi1Engine::serve_name(int rank, const Request& request) {
    const std::string_view command = request.field("cmd");
    if (command != "publish_name" && command != "unpublish_name" && command != "lookup_name") return false;
    const std::string verb(command.substr(0, command.find('_')));
    Outside::Done done = answering(rank, [verb](const Outside::Answer& answer) {
        if (!answer.succeeded) return fmt::format("cmd={}_result rc=-1 msg=refused", verb);
        return fmt::format("cmd={}_result{} rc=0", verb, verb == "lookup" ? " port=" + answer.text : "");
    });
    // A name may have spaces.
    std::string_view name =
        request.line().substr(static_cast<size_t>(request.field("service").data() - request.line().data()));
    if (verb == "publish") {
        const std::string port(request.field("port"));
        host_.outside().publish(std::string(trim(name.substr(0, name.rfind(" port=")))), port, std::move(done));
    } else if (verb == "unpublish") {
        host_.outside().unpublish(std::string(trim(name)), std::move(done));
    } else {
        host_.outside().look_up(std::string(trim(name)), std::move(done));
    }
    return true;
}

void Pmi1Engine::initialize(int rank, Client& client, const Request& request) {
    client.is_initialized = request.number("pmi_version") == 1;
    if (client.is_initialized) host_.rank_began(rank, Protocol::pmi1);
    (*reply_)(rank, fmt::format("cmd=response_to_init pmi_version=1 pmi_subversion=1 rc={}\n",
                                client.is_initialized ? 0 : -1));
}

std::string Pmi1Engine::answer(int rank, const Request& request) {
    const std::string_view command = request.field("cmd");
    if (command == "put") return put(rank, request);
    if (command == "get_maxes") {
        return fmt::format("cmd=maxes rc=0 kvsname_max={} keylen_max={} vallen_max={}", max_name_bytes, max_key_bytes,
                           max_value_bytes);
    }
    if (command == "get_appnum") return fmt::format("cmd=appnum rc=0 appnum={}", layout_.app_of(rank));
    if (command == "get_universe_size") return fmt::format("cmd=universe_size rc=0 size={}", layout_.universe());
    if (command == "get_my_kvsname") return fmt::format("cmd=my_kvsname rc=0 kvsname={}", layout_.name());
    if (command == "get_ranks2hosts") return ranks_by_host(layout_);
    const std::string name = excerpt_of(command);
    host_.rank_asked_unknown(rank, name);
    return fmt::format("cmd={}_result rc=-1 msg=unknown_request", name);
}

std::string Pmi1Engine::put(int rank, const Request& request) {
    const std::string_view key = request.field("key");
    const std::string_view value = request.field("value");
    if (request.field("kvsname") != layout_.name()) return "cmd=put_result rc=-1 msg=unknown_kvsname";
    if (key.size() > max_key_bytes || value.size() > max_value_bytes) return "cmd=put_result rc=-1 msg=too_long";
    values_.put(rank, key, value);
    if (std::string file = announced_file(value); !file.empty()) shared_files_.push_back(std::move(file));
    return "cmd=put_result rc=0 msg=success";
}

void Pmi1Engine::get(int rank, const Request& request) {
    const auto found = [this, rank](std::optional<std::string_view> value) {
        (*reply_)(rank, value ? fmt::format("cmd=get_result rc=0 msg=success value={}\n", *value)
                              : "cmd=get_result rc=-1 msg=key_not_found value=unknown\n");
    };
    const std::string_view key = request.field("key");
    request.field("kvsname") == layout_.name() ? values_.get(key, found) : found(std::nullopt);
}

void Pmi1Engine::enter_barrier(Client& client) {
    client.is_in_barrier = true;
    if (++ranks_in_barrier_ < clients_.size()) return;
    const int parties = static_cast<int>(layout_.nodes().size());
    if (parties == 1) return leave_barrier();
    host_.exchange(fmt::format("{} barrier {}", layout_.name(), ++barriers_), parties, values_.enter_barrier(),
                   [this](const std::string& parts) {
                       values_.leave_barrier(parts);
                       leave_barrier();
                   });
}

void Pmi1Engine::leave_barrier() {
    ranks_in_barrier_ = 0;
    for (auto& [rank, client] : clients_) {
        client.is_in_barrier = false;
        (*reply_)(rank, "cmd=barrier_out\n");
    }
}

std::string process_mapping(const Layout& layout) {
    struct Block {
        int first_node;
        int nodes;
        int ranks_on_each;
    };
    std::vector<Block> blocks;
    for (int rank = 0; rank < layout.size();) {
        const int node = layout.node_of(rank);
        int run = 0;
        for (; rank < layout.size() && layout.node_of(rank) == node; ++rank) ++run;
        const bool continues = !blocks.empty() && blocks.back().ranks_on_each == run &&
                               blocks.back().first_node + blocks.back().nodes == node;
        if (continues) {
            ++blocks.back().nodes;
        } else {
            blocks.push_back({node, 1, run});
        }
    }
    std::string text = "(vector";
    for (const Block& block : blocks) {
        text += fmt::format(",({},{},{})", block.first_node, block.nodes, block.ranks_on_each);
    }
    return text + ")";
}

}  // namespace ductile::pmi
