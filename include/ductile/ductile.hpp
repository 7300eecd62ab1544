// Ductile for C++17 and later. <ductile/ductile.h> has the contract of each verb.
//
//     ductile::Job job;
//     job.track_block("u", u, rows, cols);
//     while (job.next_epoch()) {
//         Halo halo(MPI_COMM_WORLD);  // whatever holds MPI handles lives in this scope
//         for (; step < steps && !job.should_resize(); ++step) advance(u, halo);
//     }
#ifndef DUCTILE_DUCTILE_HPP
#define DUCTILE_DUCTILE_HPP

#include <ductile/ductile.h>

#include <cstdint>
#include <ductile/common.hpp>
#include <ductile/coupling.hpp>
#include <ductile/data.hpp>
#include <ductile/resources.hpp>
#include <ductile/saving.hpp>
#include <exception>
#include <optional>
#include <string>
#include <vector>

namespace ductile {

using Event = ductile_event;

// NOLINTBEGIN(readability-convert-member-functions-to-static): the verbs are valid only while the Job exists
/// Owns ductile_init and ductile_finalize; a process has one. Errors throw ductile::Exception, so calls of the C API
/// return codes from its construction on.
class Job : public Tracker, public Saver, public Coupler {
public:
    explicit Job(int thread_level = MPI_THREAD_SINGLE) {
        ductile_set_error_mode(DUCTILE_ERRORS_RETURN);
        detail::checked(ductile_init(thread_level));
    }
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    /// Finalising is collective, and a rank that an exception is unwinding would wait for the others for ever. So it
    /// does not finalise, and the launcher ends the job when the process exits.
    ~Job() {
        if (std::uncaught_exceptions() == exceptions_at_start_) ductile_finalize();
    }

    [[nodiscard]] bool next_epoch() { return is_true(ductile_next_epoch()); }
    [[nodiscard]] bool should_resize() { return is_true(ductile_should_resize()); }
    bool resize_pending() const { return is_true(ductile_resize_pending()); }
    [[nodiscard]] bool sync() { return is_true(ductile_sync()); }
    [[noreturn]] void abort(const std::string& cause) const { ductile_abort(cause.c_str()); }

    bool is_fresh() const { return is_true(ductile_is_fresh()); }
    bool is_leaving() const { return is_true(ductile_is_leaving()); }
    bool has_left() const { return is_true(ductile_has_left()); }
    double time() const { return ductile_time(); }
    int epoch() const { return detail::checked(ductile_epoch()); }
    int member_id() const { return detail::checked(ductile_member_id()); }
    int previous_rank() const { return rank_or_undefined(ductile_previous_rank()); }

    void request_size(const std::string& sizes) { detail::checked(ductile_request_size(nullptr, sizes.c_str())); }
    void request_size(int size) { request_size(std::to_string(size)); }
    void request_size(const std::string& group, const std::string& sizes) {
        detail::checked(ductile_request_size(group.c_str(), sizes.c_str()));
    }
    void tune(const std::string& settings) { detail::checked(ductile_tune(settings.c_str())); }
    void request_snapshot() { detail::checked(ductile_request_snapshot()); }

    MPI_Comm group_comm() const { return comm_of_group(nullptr); }
    MPI_Comm group_comm(const std::string& group) const { return comm_of_group(group.c_str()); }
    MPI_Comm newcomers_intercomm() {
        MPI_Comm comm = MPI_COMM_NULL;
        detail::checked(ductile_newcomers_intercomm(&comm));
        return comm;
    }
    MPI_Comm group_intercomm(const std::string& other) {
        MPI_Comm comm = MPI_COMM_NULL;
        detail::checked(ductile_group_intercomm(other.c_str(), &comm));
        return comm;
    }

    std::string group_name() const { return ductile_group_name(); }
    int group_size(const std::string& group) const { return detail::checked(ductile_group_size(group.c_str())); }
    int group_first_rank(const std::string& group) const {
        return detail::checked(ductile_group_first_rank(group.c_str()));
    }
    int member_of_rank(int rank) const { return detail::checked(ductile_member_of_rank(rank)); }
    int rank_of_member(int member) const { return rank_or_undefined(ductile_rank_of_member(member)); }
    std::vector<int> members_joined() const { return members_from(ductile_members_joined); }
    std::vector<int> members_left() const { return members_from(ductile_members_left); }
    void request_removal(const std::vector<int>& members) {
        detail::checked(ductile_request_removal(members.data(), static_cast<int>(members.size())));
    }

    void listen() { detail::checked(ductile_listen()); }
    int event_fd() const { return detail::checked(ductile_event_fd()); }
    std::optional<Event> next_event(double timeout_s = 0) {
        Event event{};
        if (!is_true(ductile_next_event(&event, timeout_s))) return std::nullopt;
        return event;
    }
    void bid(int64_t offer, int slots, double gain = 1) { detail::checked(ductile_bid(offer, slots, gain)); }
    void decline(int64_t offer) { detail::checked(ductile_decline(offer)); }
    int reserve(int slots) { return detail::checked(ductile_reserve(slots)); }
    void unreserve(int reservation) { detail::checked(ductile_unreserve(reservation)); }

private:
    static bool is_true(int result) { return detail::checked(result) != 0; }
    static int rank_or_undefined(int rank) { return rank == MPI_UNDEFINED ? rank : detail::checked(rank); }
    static std::vector<int> members_from(int (*list)(int*, int)) {
        std::vector<int> members(static_cast<size_t>(detail::checked(list(nullptr, 0))));
        detail::checked(list(members.data(), static_cast<int>(members.size())));
        return members;
    }
    static MPI_Comm comm_of_group(const char* group) {
        MPI_Comm comm = MPI_COMM_NULL;
        detail::checked(ductile_group_comm(group, &comm));
        return comm;
    }

    int exceptions_at_start_ = std::uncaught_exceptions();
};
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace ductile

#endif
