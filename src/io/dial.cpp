#include "io/dial.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <list>

#include "base/text.hpp"
#include "io/sockets.hpp"
#include "io/tls.hpp"

namespace ductile::io {
namespace {

/// Several addresses usually lead to the same coordinator. One handshake has this long before the next begins.
constexpr Duration head_start = std::chrono::milliseconds(500);
/// After one address has answered with a refusal, the silent ones are not waited for much longer.
constexpr Duration second_chance = std::chrono::seconds(2);

/// Ways to one pool, of which the first that is greeted wins.
class Race {
public:
    Race(EventLoop& loop, Duration timeout) : loop_(loop), timeout_(timeout) {}

    void add_socket(const std::string& path) {
        Attempt& attempt = attempts_.emplace_back(Attempt{.name = path});
        guarded(attempt, [&] { greet(attempt, std::make_unique<Stream>(connect_unix(path), "the coordinator")); });
    }

    void add_address(const std::string& address, const Tls& tls) {
        try {
            for (const Endpoint& endpoint : resolve(address, Purpose::dial)) add_endpoint(endpoint, tls);
        } catch (const InputError&) {
            throw;
        } catch (const Error& error) {
            attempts_.push_back({.name = address, .failure = error.what()});
        }
    }

    std::unique_ptr<Connection> run(const std::string& whom) {
        const auto failed = [](const Attempt& attempt) { return !attempt.failure.empty(); };
        loop_.run_until([&] { return winner_ || given_up_ || std::ranges::all_of(attempts_, failed); }, timeout_);
        if (winner_) return std::move(winner_);

        std::vector<std::string> causes;
        for (const Attempt& attempt : attempts_) {
            const std::string silence = given_up_ ? "no answer" : "no answer within " + format_duration(timeout_);
            causes.push_back(attempt.name + " (" + (failed(attempt) ? attempt.failure : silence) + ")");
        }
        const auto refused = [](const Attempt& attempt) {
            return attempt.failure == std::strerror(ECONNREFUSED) || attempt.failure == std::strerror(ENOENT);
        };
        throw Unreachable("cannot reach " + whom + " at " + join(causes, " or "),
                          std::ranges::all_of(attempts_, refused));
    }

private:
    struct Attempt {
        std::string name;
        std::string failure;
        Descriptor socket;
        Watch watch;
        std::unique_ptr<Connection> connection;
    };

    static void guarded(Attempt& attempt, const Callback& step) {
        try {
            step();
        } catch (const Error& error) {
            attempt.failure = error.what();
            attempt.watch.cancel();
        }
    }

    void add_endpoint(const Endpoint& endpoint, const Tls& tls) {
        Attempt& attempt = attempts_.emplace_back(Attempt{.name = endpoint.to_string()});
        guarded(attempt, [&] {
            attempt.socket = begin_connecting(endpoint);
            attempt.watch = loop_.when_writable(
                attempt.socket.get(), [this, &attempt, tls] { guarded(attempt, [&] { connected(attempt, tls); }); });
        });
    }

    void connected(Attempt& attempt, const Tls& tls) {
        finish_connecting(attempt.socket.get());
        attempt.watch = loop_.after(head_start * connected_++, [this, &attempt, tls] {
            greet(attempt, tls.secure(std::move(attempt.socket), attempt.name));
        });
    }

    void greet(Attempt& attempt, std::unique_ptr<Stream> stream) {
        attempt.connection = std::make_unique<Connection>(
            loop_, std::move(stream), timeout_,
            [this, &attempt] {
                if (!winner_) winner_ = std::move(attempt.connection);
            },
            [this, &attempt](const std::string& cause) {
                attempt.failure = cause;
                last_call_ = loop_.after(second_chance, [this] { given_up_ = true; });
            });
    }

    EventLoop& loop_;
    Duration timeout_;
    std::list<Attempt> attempts_;
    int connected_ = 0;
    Watch last_call_;
    bool given_up_ = false;
    std::unique_ptr<Connection> winner_;
};

}  // namespace

std::unique_ptr<Connection> dial(EventLoop& loop, const Contact& contact, Duration timeout, const std::string& whom) {
    Race race(loop, timeout);
    if (!contact.socket.empty()) {
        race.add_socket(contact.socket);
        return race.run(whom);
    }
    if (contact.addresses.empty()) throw InputError("no address of the pool was given");
    const Tls tls(Tls::Side::client, contact.key);
    for (const std::string& address : contact.addresses) race.add_address(address, tls);
    return race.run(whom);
}

}  // namespace ductile::io
