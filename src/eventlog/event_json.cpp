// The lines of the event log. This is apart from its files so that only this much has to compile the JSON library.

#include <fmt/core.h>

#include "base/text.hpp"
#include "eventlog/event_log.hpp"
#include "eventlog/record_json.hpp"
#include "model/log_events.hpp"

namespace ductile {
namespace {

template <class... Events>
struct Codec {
    static bool add_fields(const Packet& event, json::Value& line) {
        return event.dispatch<Events...>([&line](const auto& record) { line.update(json::encode(record)); });
    }

    static Packet to_packet(const std::string& kind, const json::Value& line) {
        Packet packet(kind, "");
        const auto read = [&](auto record) {
            json::decode(line, record);
            packet = record;
        };
        ((kind == Events::record_name ? read(Events{}) : void()), ...);
        return packet;
    }
};
template <class... Events>
using WithLogEvents = Codec<Events..., PoolResumed, PoolContinued>;
using EventCodec = AllEvents<WithLogEvents>;

/// Copying or printing a value recurses, so a damaged line must not nest without bound.
json::Value parse_line(const std::string& line) {
    static constexpr int max_depth = 16;
    const auto keep = [](int depth, json::Value::parse_event_t /*event*/, json::Value& /*value*/) {
        if (depth > max_depth) throw Error(fmt::format("it nests more than {} deep", max_depth));
        return true;
    };
    json::Value value = json::Value::parse(line, keep, false);
    if (!value.is_object() || !value.contains("event")) throw Error("it is not a JSON object with an \"event\"");
    return value;
}

template <class T>
T field_of(const json::Value& line, const char* name) {
    T value{};
    if (const auto found = line.find(name); found != line.end()) json::decode(*found, value);
    return value;
}

bool is_plain_word(const std::string& text) {
    return !text.empty() && std::all_of(text.begin(), text.end(), [](char c) { return c > ' ' && c != '"'; });
}

}  // namespace

std::string to_log_line(const Packet& event, double time) {
    json::Value line = json::Value::object();
    line["time"] = time;
    line["event"] = event.kind();
    if (!EventCodec::add_fields(event, line)) throw Error(fmt::format("'{}' is not an event", event.kind()));
    return json::to_text(line);
}

LoggedEvent from_log_line(std::string line) {
    const json::Value value = parse_line(line);
    const auto kind = field_of<std::string>(value, "event");
    if (kind == PoolStarted::record_name || kind == PoolContinued::record_name) {
        if (const auto format = field_of<int64_t>(value, "format"); format > event_log_format) {
            throw Error(fmt::format("it has format {}, and this Ductile reads up to format {}; use a newer release",
                                    format, event_log_format));
        }
    }
    return {.time = field_of<double>(value, "time"),
            .job = field_of<std::optional<JobId>>(value, "job"),
            .packet = EventCodec::to_packet(kind, value),
            .line = std::move(line)};
}

std::string describe_fields(const LoggedEvent& event) {
    const json::Value value = parse_line(event.line);
    std::vector<std::string> fields;
    for (const auto& [name, field] : value.items()) {
        if (name == "time" || name == "event") continue;
        const bool bare = field.is_string() && is_plain_word(field.get<std::string>());
        fields.push_back(name + "=" + (bare ? field.get<std::string>() : json::to_text(field)));
    }
    return join(fields, " ");
}

}  // namespace ductile
