#include "text_form.hpp"

#include "model/events.hpp"
#include "protocol/command_messages.hpp"
#include "protocol/coupling_messages.hpp"
#include "protocol/node_messages.hpp"
#include "protocol/process_messages.hpp"
#include "protocol/program_messages.hpp"
#include "protocol/queue_messages.hpp"
#include "protocol/resize_messages.hpp"
#include "protocol/shell_messages.hpp"
#include "protocol/snapshot_messages.hpp"
#include "protocol/spawn_messages.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile::sim {
namespace {

template <class... Rs>
struct Kinds {
    static bool describe(const Packet& packet, std::string& text) {
        return packet.dispatch<Rs...>([&](const auto& record) { text += " " + show_fields(record); });
    }

    static std::optional<Packet> build(const std::string& kind, const Words& fields) {
        std::optional<Packet> packet;
        const auto attempt = [&](auto record) {
            if (kind != record.record_name) return;
            parse_fields(fields, record);
            packet = record;
        };
        (attempt(Rs{}), ...);
        return packet;
    }
};

using Scripted = Kinds<Resize, Tune, Cancel, SuspendJob, SnapshotRequested, NodeSaving, SignalJob, ExpectJobs, AddNodes,
                       RemoveNode, StopPool, NodeEvicted, MemberFailed, MemberWarned, SizesRequested, GroupListens,
                       GroupBids, Input, InputWanted, InputRead, SpawnRequested, SlotsReserved, ParentLeft,
                       SnapshotWritten, link::PortOpened, link::JobSought, link::ExchangesOpen>;
using Others = Kinds<Notice, Done, News, Dismiss, LaunchAgent, StartMembers, KillMember, CloseJob, MemberReports,
                     PresentWorld, Hold, Held, Limit, Arrived, Vet, Vetted, Commit, Release, SubmitHelper,
                     CancelHelpers, ShrinkHelper, ShrinkAllocation, CallAnswered>;

}  // namespace

Words split_fields(std::string_view text) {
    Words words(1);
    int depth = 0;
    bool is_quoted = false;
    for (const char c : text) {
        if (c == '"') is_quoted = !is_quoted;
        if (!is_quoted && (c == '[' || c == '{')) ++depth;
        if (!is_quoted && (c == ']' || c == '}')) --depth;
        if ((c == ' ' || c == '\t') && !is_quoted && depth == 0) {
            words.emplace_back();
        } else {
            words.back() += c;
        }
    }
    if (is_quoted || depth != 0) throw InputError("a quote or bracket is not closed");
    std::erase(words, "");
    return words;
}

std::string_view unwrap(std::string_view text) {
    return text.size() >= 2 && text.find_first_of("\"[{") == 0 ? text.substr(1, text.size() - 2) : text;
}

std::string join_lines(std::string_view text) {
    const auto lines = split(text, '\n');
    return join({lines.begin(), lines.end()}, "\\n");
}

std::string to_text(const Packet& packet) {
    std::string text = packet.kind();
    if (!AllEvents<Kinds>::describe(packet, text) && !Scripted::describe(packet, text)) Others::describe(packet, text);
    return std::string(trim(text));
}

Packet to_packet(const std::string& kind, const Words& fields) {
    if (auto packet = Scripted::build(kind, fields)) return *packet;
    throw InputError(fmt::format("'{}' is no message that a scenario can send", kind));
}

}  // namespace ductile::sim
