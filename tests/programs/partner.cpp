// A coupled job that checks every frame that it swaps with its peers.
//
//     partner NAME [--timed] PEER...   takes its peers in turn, until the file "stop" is there
//     partner NAME --peek PEER...      the same, with a time limit of 0
//     partner NAME --wait              serves for ever, without a time limit
//     partner NAME --insist PEER       makes no step before a short call has met it
//     partner NAME --serve COUNT       takes whichever calls, until so many have stopped
//     partner NAME --hurry PEER        exchanges in which neither waits for the other, begun in all ways
//     partner NAME --poll PEER         looks for it once whenever the file NAME.poll is there, until it has come
//     partner NAME --linger PEER       meets it once, and puts its suspension off until the file "stop" is there
//     partner NAME --misuse CASE PEER
//
// While the file NAME.apart is there it computes without exchanges. While NAME.inside is there it stays in one.
// While NAME.stuck is there it stays in a step, before that step's exchanges.
// Each exchange renames NAME.note to NAME.noted. With PARTNER_CALL=sync, ductile_sync ends its steps.

#include <dirent.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ductile/ductile.hpp>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "resizing.h"

namespace {

struct Peer {
    std::array<char, 32> name{};
    long frames = 0;
    int size = 0;
    bool has_stopped = false;
};

std::string own_name;

/// Collective.
bool is_there(const std::string& file) {
    int answer = world_rank() == 0 && access(file.c_str(), F_OK) == 0 ? 1 : 0;
    MPI_Bcast(&answer, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return answer != 0;
}

void say(const std::string& text) {
    if (world_rank() != 0) return;
    std::printf("%s: %s\n", own_name.c_str(), text.c_str());
    std::fflush(stdout);
}

/// Collective. That of the last rank.
std::string last_host() {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    MPI_Bcast(name.data(), name.size(), MPI_CHAR, world_size() - 1, MPI_COMM_WORLD);
    return name.data();
}

std::string resources() {
    int descriptors = 0;
    DIR* folder = opendir("/proc/self/fd");
    while (readdir(folder) != nullptr) ++descriptors;
    closedir(folder);
    long pages = 0;
    FILE* statm = std::fopen("/proc/self/statm", "r");
    EXPECT(std::fscanf(statm, "%*d %ld", &pages) == 1);
    std::fclose(statm);
    return "descriptors=" + std::to_string(descriptors) + " kib=" + std::to_string(pages * getpagesize() / 1024);
}

/// Every rank sends to every other, and some frames are too large to be sent eagerly.
void swap_frame(const ductile::Exchange& exchange, Peer& peer) {
    MPI_Comm comm = exchange.comm();
    int size = 0;
    MPI_Comm_remote_size(comm, &size);
    const std::array<long, 2> ours{peer.frames, is_there("stop") ? 1 : 0};
    std::array<long, 2> theirs{};
    MPI_Allreduce(ours.data(), theirs.data(), 2, MPI_LONG, MPI_MAX, comm);
    if (size != peer.size || ductile_peer_changes(peer.name.data()) != 0) {
        say(exchange.job() + " has size=" + std::to_string(size) + (exchange.peer_is_new() ? " new" : "") +
            (exchange.peer_has_resized() ? " resized" : "") + (exchange.peer_has_recovered() ? " recovered" : "") +
            "; " + resources());
    }
    if (theirs[0] != ours[0]) say(exchange.job() + " is at another frame");
    const long frame = std::max(ours[0], theirs[0]);

    const int count = frame % 8 == 0 ? 20'000 : 3;
    const std::vector<long> sent(static_cast<size_t>(count), frame * 100 + world_rank());
    std::vector<MPI_Request> requests(static_cast<size_t>(size));
    for (int rank = 0; rank < size; ++rank) MPI_Isend(sent.data(), count, MPI_LONG, rank, 0, comm, &requests[rank]);
    for (int rank = 0; rank < size; ++rank) {
        std::vector<long> received(sent.size());
        MPI_Recv(received.data(), count, MPI_LONG, rank, 0, comm, MPI_STATUS_IGNORE);
        EXPECT(received == std::vector<long>(sent.size(), frame * 100 + rank));
    }
    MPI_Waitall(size, requests.data(), MPI_STATUSES_IGNORE);
    peer = {peer.name, frame + 1, size, ours[1] + theirs[1] > 0};
    if (peer.has_stopped) say(exchange.job() + " stops at frames=" + std::to_string(peer.frames));
}

void take_part(const ductile::Exchange& exchange, Peer& peer) {
    if (is_there(own_name + ".inside")) say("inside");
    while (is_there(own_name + ".inside")) {
        EXPECT(ductile_should_resize() == 0);
        int is_pending = ductile_resize_pending();
        MPI_Allreduce(MPI_IN_PLACE, &is_pending, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
        if (is_pending != 0) say("puts a resize off");
        usleep(10'000);
    }
    swap_frame(exchange, peer);
    static_cast<void>(std::rename((own_name + ".note").c_str(), (own_name + ".noted").c_str()));
}

Peer& entry_of(std::vector<Peer>& peers, const std::string& name) {
    for (Peer& peer : peers) {
        if (name == peer.name.data()) return peer;
    }
    name.copy(peers.emplace_back().name.data(), sizeof(Peer::name) - 1);
    return peers.back();
}

void stream(ductile::Job& job, std::vector<std::string> words) {
    const bool peeks = words[0] == "--peek";
    const bool is_timed = peeks || words[0] == "--timed";
    const bool serves = words[0] == "--serve";
    if (is_timed || serves) words.erase(words.begin());
    const long peer_count = serves ? std::stol(words[0]) : std::ssize(words);
    std::vector<Peer> peers;
    job.track_replicated("peers", peers);
    std::minstd_rand chance(static_cast<unsigned>(getpid()));
    const auto moment = [&chance] { return static_cast<double>(chance() % 3000) / 1e6; };
    const auto is_done = [&] { return std::ranges::count(peers, true, &Peer::has_stopped) == peer_count; };
    const char* call = std::getenv("PARTNER_CALL");
    const bool syncs = call != nullptr && std::strcmp(call, "sync") == 0;
    while (job.next_epoch()) {
        // A handle of the job's own, which has to outlast whatever its peers do.
        MPI_Comm own = MPI_COMM_NULL;
        MPI_Comm_dup(MPI_COMM_WORLD, &own);
        say("epoch=" + std::to_string(job.epoch()) + " size=" + std::to_string(world_size()) +
            " pid=" + std::to_string(getpid()) + " host=" + last_host());
        for (bool was_apart = false; !is_done() && !(syncs ? job.sync() : job.should_resize());) {
            usleep(static_cast<useconds_t>(moment() * 1e6));
            MPI_Barrier(own);
            if (is_there(own_name + ".stuck")) say("stuck");
            while (is_there(own_name + ".stuck")) usleep(10'000);
            const bool is_apart = is_there(own_name + ".apart");
            if (is_apart && !was_apart) say("apart");
            if (is_apart) say("goes on alone");
            if ((was_apart = is_apart)) continue;
            if (serves) {
                const double began = MPI_Wtime();
                const auto client = job.couple_any(moment());
                if (client) take_part(*client, entry_of(peers, client->job()));
                if (!client && MPI_Wtime() - began > 0.9) say("has waited for an answer");
                continue;
            }
            for (const std::string& name : words) {
                Peer& peer = entry_of(peers, name);
                if (peer.has_stopped) continue;
                const auto exchange = is_timed ? job.couple_within(name, peeks ? 0 : moment()) : job.couple(name);
                if (exchange) take_part(*exchange, peer);
            }
        }
        MPI_Comm_free(&own);
    }
}

void hurry(ductile::Job& job, const std::string& peer) {
    EXPECT(job.next_epoch());
    const bool sends = own_name < peer;
    std::minstd_rand chance(static_cast<unsigned>(getpid()));
    const auto begin = [&](int round) -> std::optional<ductile::Exchange> {
        const int way = sends ? round % 2 : round / 2 % 3;
        const double limit = static_cast<double>(chance() % 100) / 1e6;
        return way == 0 ? job.couple(peer) : way == 1 ? job.couple_within(peer, limit) : job.couple_any(limit);
    };
    for (int round = 0; round < 300;) {
        const auto exchange = begin(round);
        if (!exchange) continue;
        int number = sends ? round : -1;
        sends ? MPI_Send(&number, 1, MPI_INT, 0, 0, exchange->comm())
              : MPI_Recv(&number, 1, MPI_INT, 0, 0, exchange->comm(), MPI_STATUS_IGNORE);
        EXPECT(number == round++);
    }
    say("done");
}

void poll_for(ductile::Job& job, const std::string& peer) {
    EXPECT(job.next_epoch());
    for (const std::string file = own_name + ".poll";; usleep(10'000)) {
        if (std::remove(file.c_str()) != 0) continue;
        MPI_Comm comm = MPI_COMM_NULL;
        const int result = ductile_couple_within(peer.c_str(), 0, &comm);
        say(result < 0 ? ductile_last_error() : "polled " + std::to_string(result));
        if (result == 1) break;
    }
    ductile_uncouple(peer.c_str());
}

[[noreturn]] void serve_for_ever(ductile::Job& job) {
    EXPECT(job.next_epoch());
    for (std::vector<Peer> peers;;) {
        const auto client = job.couple_any(INFINITY);
        take_part(client.value(), entry_of(peers, client.value().job()));
    }
}

void insist(ductile::Job& job, const std::string& name) {
    EXPECT(job.next_epoch() && !job.should_resize());
    while (!job.couple_within(name, 0.2)) continue;
    say("met");
}

void linger(ductile::Job& job, const std::string& name) {
    std::vector<Peer> peers;
    job.track_replicated("peers", peers);
    EXPECT(job.next_epoch() && !job.should_resize());
    take_part(job.couple(name), entry_of(peers, name));
    say("met");
    while (!job.resize_pending()) usleep(10'000);
    say("pending");
    while (!is_there("stop")) usleep(10'000);
    EXPECT(!job.couple_within(name, 0.5));
    while (!job.should_resize()) usleep(10'000);
    EXPECT(!job.next_epoch());
}

void throw_in_exchange(ductile::Job& job, const char* peer) {
    for (const bool uncouples : {true, false}) {
        try {
            ductile::Exchange exchange = job.couple(peer);
            if (uncouples) exchange.uncouple();
            throw std::range_error("a bad frame");
        } catch (const std::range_error& error) {
            say(error.what());
        }
        EXPECT(!job.should_resize());
    }
}

void expect_error(int result, int code) {
    EXPECT(result == code);
    std::printf("%s\n", ductile_last_error());
}

void misuse(ductile::Job& job, const std::string& mistake, const char* peer) {
    MPI_Comm comm = MPI_COMM_WORLD;
    if (mistake == "harmless") expect_error(ductile_couple(peer, &comm), DUCTILE_ERR_USAGE);
    EXPECT(job.next_epoch());
    if (mistake == "throw") return throw_in_exchange(job, peer);
    int number = 0;
    if (mistake == "harmless") {
        expect_error(ductile_couple("", &comm), DUCTILE_ERR_USAGE);
        expect_error(ductile_couple(peer, nullptr), DUCTILE_ERR_USAGE);
        expect_error(ductile_couple_within(peer, NAN, &comm), DUCTILE_ERR_USAGE);
        expect_error(ductile_uncouple(peer), DUCTILE_ERR_USAGE);
        expect_error(ductile_peer_changes(peer), DUCTILE_ERR_USAGE);
        expect_error(ductile_couple(own_name.c_str(), &comm), DUCTILE_ERR_FAILED);
        expect_error(ductile_couple("nobody", &comm), DUCTILE_ERR_FAILED);
        EXPECT(ductile_couple_within("nobody", 0.05, &comm) == 0 && comm == MPI_COMM_NULL);
    }
    ductile::detail::checked(ductile_couple(mistake == "differ" && world_rank() == 1 ? "other" : peer, &comm));
    if (mistake == "harmless") expect_error(ductile_couple(peer, &comm), DUCTILE_ERR_USAGE);
    if (mistake == "open") return;
    if (mistake == "free") MPI_Comm_free(&comm);
    if (mistake == "send") MPI_Send(&number, 1, MPI_INT, 0, 7, comm);
    if (mistake == "probe") MPI_Probe(0, 7, comm, MPI_STATUS_IGNORE);
    ductile_uncouple(peer);
    if (mistake == "stale") MPI_Barrier(comm);
}

}  // namespace

int main(int argc, char** argv) try {
    own_name = argv[1];
    ductile::Job job;
    const std::vector<std::string> words(argv + 2, argv + argc);
    if (words.at(0) == "--hurry") {
        hurry(job, words.at(1));
    } else if (words.at(0) == "--wait") {
        serve_for_ever(job);
    } else if (words.at(0) == "--insist") {
        insist(job, words.at(1));
    } else if (words.at(0) == "--linger") {
        linger(job, words.at(1));
    } else if (words.at(0) == "--poll") {
        poll_for(job, words.at(1));
    } else {
        words.at(0) == "--misuse" ? misuse(job, words.at(1), words.at(2).c_str()) : stream(job, words);
    }
    return 0;
} catch (const std::exception& error) {
    ductile_abort(error.what());
}
