#include <algorithm>
#include <string>

#include "base/error.hpp"
#include "pmi/pmi1_engine.hpp"
#include "target.hpp"

namespace ductile::fuzz {
namespace {

/// Grants everything at once. The other node has left what this one has.
class Site final : public pmi::Host, pmi::Directory, pmi::Outside {
    void rank_logged(const std::string& /*text*/) override {}
    void rank_began(int /*rank*/, pmi::Protocol /*protocol*/) override {}
    void rank_finalized(int /*rank*/) override {}
    void rank_aborted(int /*rank*/, int /*code*/) override {}
    void rank_asked_unknown(int /*rank*/, const std::string& /*request*/) override {}
    void exchange(const std::string& /*tag*/, int /*parties*/, std::string part, OnExchanged done) override {
        done(part);
    }
    Directory* directory() override { return this; }
    Outside& outside() override { return *this; }

    void leave(const std::string& more) override { left_ += more; }
    void pass_fence() override {}
    void fetch(int node, OnFetched done) override {
        require(node == 1, "only another node is asked");
        done(left_);
    }

    void spawn(const pmi::Spawn& spawn, Done done) override {
        require(!spawn.programs.empty(), "a spawn has a program");
        done({.succeeded = true, .started = std::vector<int>(spawn.programs.size(), 1)});
    }
    void publish(const std::string& /*name*/, const std::string& /*port*/, Done done) override {
        done({.succeeded = true});
    }
    void unpublish(const std::string& /*name*/, Done done) override { done({}); }
    void look_up(const std::string& name, Done done) override { done({true, name}); }
    void leave_parent() override {}
    void trade(const std::string& /*given*/, const std::string& /*value*/, const std::string& /*wanted*/,
               Duration /*patience*/, Done /*done*/) override {}
    void meet(const std::vector<Participant>& /*participants*/, bool /*disconnects*/, const std::string& /*data*/,
              Done /*done*/) override {}

    std::string left_;
};

/// All that a rank hears when it writes `text` in pieces of that size.
std::string converse(std::string_view text, size_t piece) {
    const pmi::Layout layout("world", {{"here"}, {"there"}}, "here");
    Site site;
    std::string heard;
    pmi::Pmi1Engine engine(layout, site, [&heard](int /*rank*/, const std::string& line) {
        const bool is_one_line = line.starts_with("cmd=") && line.find('\n') == line.size() - 1;
        require(is_one_line || line.starts_with("put_ranks2hosts "), "an answer is one line, but for Intel's of two");
        heard += line;
    });
    try {
        for (size_t start = 0; start < text.size(); start += piece) engine.receive(0, text.substr(start, piece));
    } catch (const Error& error) {
        require(std::string_view(error.what()).starts_with("wrote "), "a refusal continues \"rank 0 ...\"");
        heard += "refused";
    }
    for (const std::string& file : engine.shared_files()) {
        require(file.starts_with("/dev/shm/mpich_") && std::ranges::count(file, '/') == 3,
                "only MPICH's files are removed");
    }
    return heard;
}

}  // namespace
}  // namespace ductile::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace ductile::fuzz;
    const std::string_view text = as_text(data, size);
    require(converse(text, size) == converse(text, 1 + size % 7), "the answers do not depend on how the bytes arrive");
    return 0;
}
