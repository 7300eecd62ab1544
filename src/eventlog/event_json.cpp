// The lines of the event log. This is apart from its files so that only this much has to compile the JSON library.

#include <fmt/core.h>

#include "base/text.hpp"
#include "eventlog/event_log.hpp"
#include "eventlog/record_json.hpp"
#include "model/log_events.hpp"

namespace ductile {
namespace {

void begin_line(json::Output& out, std::string_view kind, double time) {
    out.text += '{';
    json::write_field(out, "time", time);
    json::write_field(out, "event", std::string(kind));
}

template <class... Events>
struct Codec {
    static bool write(json::Output& out, const Packet& event, double time) {
        return event.dispatch<Events...>([&](const auto& record) {
            begin_line(out, event.kind(), time);
            json::write_fields(out, record);
            json::close(out, '}');
        });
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

/// Copying or printing a value recurses, so a damaged line must not nest without bound. The library's own way to look
/// at each value as it is parsed costs the square of a list's length.
void check_depth(const std::string& line) {
    constexpr int max_depth = 16;
    int depth = 0;
    bool is_quoted = false;
    for (size_t at = 0; at < line.size(); ++at) {
        const char letter = line[at];
        if (letter == '\\') ++at;
        if (letter == '"') is_quoted = !is_quoted;
        if (!is_quoted && (letter == ']' || letter == '}')) --depth;
        if (!is_quoted && (letter == '[' || letter == '{') && ++depth > max_depth)
            throw Error(fmt::format("it nests more than {} deep", max_depth));
    }
}

json::Value parse_line(const std::string& line) {
    check_depth(line);
    json::Value value = json::Value::parse(line, nullptr, false);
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

void add_log_line(std::string& text, const Packet& event, double time, const std::function<void()>& on_item) {
    json::Output out{text, on_item};
    if (!EventCodec::write(out, event, time)) throw Error(fmt::format("'{}' is not an event", event.kind()));
}

void add_state_line(std::string& text, int64_t events, const PoolState& state, double time,
                    const std::function<void()>& on_item) {
    json::Output out{text, on_item};
    begin_line(out, PoolContinued::record_name, time);
    json::write_field(out, "format", event_log_format);
    json::write_field(out, "events", events);
    json::write_field(out, "state", state);
    json::close(out, '}');
}

std::string to_log_line(const Packet& event, double time) {
    std::string line;
    add_log_line(line, event, time, {});
    return line;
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
