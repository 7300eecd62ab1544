#include "core/spawn/name_service.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace ductile::core {
namespace {

/// So that a client may be started a little before its server.
constexpr Duration usual_patience = std::chrono::seconds(30);
constexpr Duration silent_connecting_time = std::chrono::seconds(10);
constexpr size_t remembered_ports = 1000;

std::string port_of(const Trade& trade) { return trade.given.substr(0, trade.given.rfind(':')); }

/// Open MPI 5's number for a world: Jenkins's one-at-a-time hash of its name, folded into 16 bits, above
/// the number that follows the '@'.
uint32_t number_of_world(std::string_view name) {
    const size_t at = name.rfind('@');
    uint32_t hash = 0;
    for (const char letter : name.substr(0, at)) {
        hash = (hash + static_cast<uint32_t>(letter)) * 1025;
        hash ^= hash >> 6;
    }
    hash *= 9;
    hash = (hash ^ (hash >> 11)) * 32769;
    return ((hash ^ (hash >> 16)) << 16) | (number_in<uint32_t>(name.substr(at + 1)).value_or(0) & 0xffff);
}

/// A port begins with WORLD.RANK of the process that opened it, and the traded value with that of the caller's group.
/// WORLD is a number, but in the value of Open MPI 5 a name.
bool is_of_callers_world(const Trade& trade) {
    const std::string opener = trade.given.substr(0, trade.given.find('.'));
    const std::string caller = trade.value.substr(0, trade.value.find('.'));
    return opener == caller || opener == std::to_string(number_of_world(caller));
}

}  // namespace

// MPI's error has no room for a cause, so the user is told.
void NameService::refuse(const Caller& caller, const std::string& cause) {
    if (Job* job = live_job(jobs_, caller.job)) notify(context_, *job, fmt::format("{}: {}", job->spec.name, cause));
    caller.refuse(context_);
}

void NameService::serve(const Caller& caller, const NamePublished& published) {
    if (!published.port) {
        const auto entry = state_.names.find(published.name);
        if (entry == state_.names.end() || entry->second.job != caller.job) return caller.refuse(context_);
        state_.names.erase(entry);
        state_.withdrawn.emplace(caller.job, published.name);
        return caller.grant(context_);
    }
    const auto [entry, is_new] = state_.names.try_emplace(published.name, Entry{caller.job, *published.port});
    if (!is_new) {
        return refuse(caller, fmt::format("cannot publish '{}': job {} has published it", published.name,
                                          jobs_.at(entry->second.job).spec.name));
    }
    state_.withdrawn.erase({caller.job, published.name});
    state_.ports.remove_if([&published](const Port& port) { return port.address == published.port; });
    state_.ports.push_back({*published.port, published.name, caller.job});
    if (state_.ports.size() > remembered_ports) state_.ports.pop_front();
    caller.grant(context_);
}

void NameService::serve(const Caller& caller, const NameSought& sought) {
    const bool may_come = !context_.pool().is_private && !state_.withdrawn.contains({caller.job, sought.name});
    const Duration patience = sought.patience.value_or(may_come ? usual_patience : Duration::zero());
    state_.lookups.push_back({caller, sought.name, patience, context_.after(patience)});
}

void NameService::serve(const Caller& caller, const Trade& trade) {
    const auto port = std::ranges::find(state_.ports, port_of(trade), &Port::address);
    if (port != state_.ports.end() && trade.given.ends_with(":accept")) port->server = caller.job;
    const auto partner = std::ranges::find_if(state_.trades, [&trade](const OpenTrade& open) {
        return open.trade.given == trade.wanted && open.trade.wanted == trade.given;
    });
    const bool connects = trade.wanted.ends_with(":accept");
    if (partner == state_.trades.end()) {
        if (connects && context_.pool().is_private && jobs_.size() == 1 && !is_of_callers_world(trade)) {
            return refuse(caller, fmt::format("cannot connect to port {}, which another job has opened: both need one "
                                              "pool; start them with `ductile couple`, or give both the same --pool",
                                              port_of(trade)));
        }
        const bool may_be_elsewhere = connects && port == state_.ports.end() && !is_of_callers_world(trade);
        const auto hint_time = may_be_elsewhere ? std::optional(context_.after(silent_connecting_time)) : std::nullopt;
        return state_.trades.push_back({caller, trade, context_.after(trade.patience), hint_time});
    }
    // The trades that follow this one only agree on the new communicator's number.
    if ((connects || trade.given.ends_with(":accept")) && !couplings_.has_port(port_of(trade))) {
        connections_.connect(caller.job, partner->caller.job, 1);
    }
    caller.grant(context_, partner->trade.value);
    partner->caller.grant(context_, trade.value);
    state_.trades.erase(partner);
}

const std::string* NameService::name_of(JobId job) const {
    const auto found = std::ranges::find_if(state_.names, [job](const auto& entry) { return entry.second.job == job; });
    return found == state_.names.end() ? nullptr : &found->first;
}

bool NameService::settle(const Lookup& lookup) {
    if (const auto entry = state_.names.find(lookup.name); entry != state_.names.end()) {
        lookup.caller.grant(context_, entry->second.port);
        return true;
    }
    if (live_job(jobs_, lookup.caller.job) != nullptr && !context_.due(lookup.deadline)) return false;
    if (lookup.patience == Duration::zero()) {
        lookup.caller.refuse(context_);
    } else {
        refuse(lookup.caller, fmt::format("no job of pool {} published '{}' within {} (DUCTILE_LOOKUP_TIMEOUT)",
                                          context_.pool().name, lookup.name, format_duration(lookup.patience)));
    }
    return true;
}

bool NameService::settle(OpenTrade& open) {
    const std::string address = port_of(open.trade);
    const auto port = std::ranges::find(state_.ports, address, &Port::address);
    if (port != state_.ports.end() && live_job(jobs_, port->server) == nullptr) {
        refuse(open.caller, fmt::format("cannot connect to '{}': the job that served it has ended", port->name));
        return true;
    }
    const Job* job = live_job(jobs_, open.caller.job);
    if (job != nullptr && open.hint_time && context_.due(*open.hint_time)) {
        open.hint_time.reset();
        notify(context_, *job,
               fmt::format("{} waits for an accept on port {}, which only a job of pool {} can give", job->spec.name,
                           address, context_.pool().name));
    }
    if (job != nullptr && !context_.due(open.deadline)) return false;
    refuse(open.caller, fmt::format("nobody came to port {} within {}; the other side must be a job of pool {}",
                                    address, format_duration(open.trade.patience), context_.pool().name));
    return true;
}

void NameService::review() {
    std::erase_if(state_.names, [this](const auto& entry) { return live_job(jobs_, entry.second.job) == nullptr; });
    std::erase_if(state_.withdrawn, [this](const auto& entry) { return live_job(jobs_, entry.first) == nullptr; });
    state_.lookups.remove_if([this](const Lookup& lookup) { return settle(lookup); });
    state_.trades.remove_if([this](OpenTrade& open) { return settle(open); });
}

}  // namespace ductile::core
