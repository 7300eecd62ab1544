#pragma once

// What a rank and its agent say to each other. The rank inherits its end of a stream socket as $DUCTILE_LINK_FD.
// The rank always speaks first, and waits where an answer is named; the agent never interrupts it.
//
//   start      Hello -> Welcome;  a newcomer rehearses: Join -> Enter, and then waits: Ready -> Cross
//              a founder that will renew MPI, before its MPI_Init: Found -> Pass
//   agree      Arrive -> Pass | Vet;  Vetted -> Pass | Cross
//   cross      Join -> Enter, once for each world that the rank enters;  then Running, or Left
//   hand over  the old rank: HandOver, Left;  its successor, after MPI_Init: Ready -> Cross, TakeOver -> HandOver
//   trial      after MPI_Init, a test and MPI_Finalize: Ready
//   end        Finished, Finalizing, Finalized
//
// Snapshots add to this; see snapshot_messages.hpp.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/duration.hpp"
#include "base/memory.hpp"
#include "base/record.hpp"
#include "link/round.hpp"

namespace ductile::link {

constexpr int protocol_version = 2;
constexpr const char* descriptor_variable = "DUCTILE_LINK_FD";

enum class LaunchProtocol { pmi1, pmix };
constexpr auto enum_names(LaunchProtocol /*tag*/) { return std::array{"pmi1", "pmix"}; }

struct Member {
    int id = 0;
    int group = 0;  ///< Index into Welcome::groups.
    DUCTILE_RECORD("member", id, group)
};
/// The members of a world in rank order, which is by group.
using Roster = std::vector<Member>;

/// Of processes that are started together.
enum class Role {
    founder,    ///< They are the world with which the program starts from `main`.
    newcomer,   ///< They will join the ranks that stay.
    successor,  ///< They are a whole world, which starts now and takes over at the commit.
    trial,      ///< They are a whole world, which tries the tuning and the network, reports ready, and exits.
};
constexpr auto enum_names(Role /*tag*/) { return std::array{"founder", "newcomer", "successor", "trial"}; }

/// As in model/tuning.hpp.
using Tuning = std::map<std::string, std::string>;

struct Hello {
    int version = protocol_version;
    LaunchProtocol protocol = LaunchProtocol::pmi1;  ///< What the rank's MPI speaks.
    DUCTILE_RECORD("hello", version, protocol)
};

/// Comes with two descriptors: the shared page, and a SOCK_SEQPACKET socket on which each datagram is one framed Event.
struct Welcome {
    int version = protocol_version;
    Member self;
    std::vector<std::string> groups;
    Roster roster;  ///< Of the world whose launch variables are in the environment. Empty for a newcomer.
    Role role = Role::founder;
    Tuning tuning;  ///< For that world.
    bool hands_over = false;
    bool strict = false;
    Time clock_origin{};    ///< ductile_time() is monotonic_now() less this.
    Duration patience{};    ///< How long to wait for an answer. The coordinator's deadlines all end sooner.
    int first_epoch = 0;    ///< Of a founder. Above 0 after a recovery or a resume.
    bool restores = false;  ///< The founders fetch their data from a snapshot; otherwise they start fresh.
    /// The ranks of its first world with which it must first exchange a message, and their nodes.
    std::map<int, std::string> paths;
    Duration path_timeout{};
    uint64_t input_inode = 0;  ///< Of the pipe that it got as standard input.
    DUCTILE_RECORD("welcome", version, self, groups, roster, role, tuning, hands_over, strict, clock_origin, patience,
                   first_epoch, restores, paths, path_timeout, input_inode)
};

/// The agent ends the job if this rank's MPI is up already.
struct Found {
    DUCTILE_RECORD("found")
};

/// Asks for the next world. The previous one has been finalised.
struct Join {
    DUCTILE_RECORD("join")
};

/// Comes with the PMI-1 socket, if there is one.
struct Enter {
    std::map<std::string, std::string> environment;
    bool has_pmi_socket = false;  ///< Its number goes into PMI_FD.
    Tuning tuning;
    DUCTILE_RECORD("enter", environment, tuning, has_pmi_socket)
};

/// A newcomer has passed its rehearsal and sleeps. If the resize is dropped, it is killed.
struct Ready {
    DUCTILE_RECORD("ready")
};

/// The rank is at a call of should_resize past the page's limit.
struct Arrive {
    /// Stands for ductile_sync. Once all ranks are in it, rank 0 alone asks, and tells the others what it heard.
    static constexpr uint64_t in_sync = UINT64_MAX;
    uint64_t call = 0;
    DUCTILE_RECORD("arrive", call)
};

struct Pass {
    DUCTILE_RECORD("pass")
};

/// The resize is committed. Data moves once, in a world that holds everybody: `before` for a shrink, `after` for a
/// grow, and `between` where some come and others go.
struct Cross {
    int epoch = 0;  ///< The one that begins.
    Roster before;
    Roster between;  ///< Empty unless it is needed.
    Roster after;
    DUCTILE_RECORD("cross", epoch, before, between, after)
};

/// All ranks are at the agreed call, and get this. They look together for what would fail after the commit.
struct Vet {
    Round round;
    std::optional<Cross> plan;  ///< None for a snapshot.
    std::vector<Room> rooms;
    DUCTILE_RECORD("vet", round, plan, rooms)
};

struct Vetted {
    Round round;
    std::string obstacle;  ///< Empty for none.
    DUCTILE_RECORD("vetted", round, obstacle)
};

/// The epoch begins. The times are what the crossing cost this rank; all zero in epoch 0.
struct Running {
    Duration agree{};
    Duration drain{};
    Duration renew{};
    Duration fill{};
    DUCTILE_RECORD("running", agree, drain, renew, fill)
};

/// A rank's data on its way to the process that replaces it. The descriptors are the image's memory.
/// One that replaces nobody gets an empty image.
struct HandOver {
    std::string image;
    Running times;  ///< So far.
    Time sent{};
    DUCTILE_RECORD("hand_over", image, times, sent)
};

/// Rank 0 says how much of standard input its runtimes hold unread, and waits for Pass.
struct InputRead {
    enum class Moment { first_epoch, snapshot, leaving };
    friend constexpr auto enum_names(Moment /*tag*/) { return std::array{"first_epoch", "snapshot", "leaving"}; }

    Moment moment = Moment::first_epoch;
    uint64_t unread = 0;
    /// In place of that, where a wrapper has put a file on descriptor 0. It also answers TakeInput then.
    std::optional<uint64_t> position_in_file;
    DUCTILE_RECORD("input_read", moment, unread, position_in_file)
};

/// The process has become rank 0. -> Pass, with its new standard input.
struct TakeInput {
    bool has_file = false;
    DUCTILE_RECORD("take_input", has_file)
};

struct TakeOver {
    DUCTILE_RECORD("take_over")
};

/// A leaver has finalised its last world, or in a handover is about to. Nothing that it does from here on concerns the
/// job.
struct Left {
    DUCTILE_RECORD("left")
};

/// The work ended without a resize.
struct Finished {
    DUCTILE_RECORD("finished")
};

/// Around the last MPI_Finalize.
struct Finalizing {
    DUCTILE_RECORD("finalizing")
};
struct Finalized {
    DUCTILE_RECORD("finalized")
};

/// Ends the job. Only the first cause is shown, however many ranks report one.
struct Fail {
    std::string cause;
    DUCTILE_RECORD("fail", cause)
};

/// Shown to the user once for each job and topic.
struct Warn {
    std::string topic;
    std::string text;
    DUCTILE_RECORD("warn", topic, text)
};

/// -> Answer, which judges only the spelling and the group's name. The coordinator's refusal comes as an Event.
struct RequestSize {
    std::string group;  ///< Empty for the caller's.
    std::string sizes;
    DUCTILE_RECORD("request_size", group, sizes)
};
struct Answer {
    std::string error;
    DUCTILE_RECORD("answer", error)
};

/// -> Answer, which judges only the spelling.
struct RequestTuning {
    std::string settings;
    DUCTILE_RECORD("request_tuning", settings)
};

/// The members are to leave, and their groups to shrink by as many.
struct RequestRemoval {
    std::vector<int> members;
    DUCTILE_RECORD("request_removal", members)
};

/// -> an Event. No slots means that the reservation is given up.
struct Reserve {
    int reservation = 0;
    int slots = 0;
    DUCTILE_RECORD("reserve", reservation, slots)
};

struct Listen {
    DUCTILE_RECORD("listen")
};

/// No slots means that the offer is declined.
struct Bid {
    int64_t offer = 0;
    int slots = 0;
    double gain = 1;
    DUCTILE_RECORD("bid", offer, slots, gain)
};

enum class EventKind {
    offer,
    offer_withdrawn,
    granted,
    refused,
    reclaim,
    node_added,
    node_removed,
    reserved,
    reservation_failed
};
constexpr auto enum_names(EventKind /*tag*/) {
    return std::array{"offer",      "offer_withdrawn", "granted",  "refused",           "reclaim",
                      "node_added", "node_removed",    "reserved", "reservation_failed"};
}

struct Event {
    EventKind kind = EventKind::offer;
    int64_t id = 0;
    int slots = 0;
    Time deadline{};   ///< On this node's monotonic clock; zero for none.
    std::string text;  ///< The node's name, or the reason.
    DUCTILE_RECORD("event", kind, id, slots, deadline, text)
};

}  // namespace ductile::link
