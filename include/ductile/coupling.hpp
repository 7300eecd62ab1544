// Coupled jobs in C++; <ductile/coupling.h> has the contracts. Programs include <ductile/ductile.hpp>.
//
//     {
//         const ductile::Exchange analysis = job.couple("analysis");
//         MPI_Send(frame.data(), count, MPI_DOUBLE, 0, 0, analysis.comm());
//     }
#ifndef DUCTILE_COUPLING_HPP
#define DUCTILE_COUPLING_HPP

#include <ductile/bindings.h>
#include <ductile/coupling.h>

#include <array>
#include <ductile/common.hpp>
#include <exception>
#include <optional>
#include <string>
#include <utility>

namespace ductile {

/// An open exchange with another job. Its end is collective, and is that of the exchange.
class [[nodiscard]] Exchange {
public:
    Exchange(Exchange&& other) noexcept
        : job_(std::move(other.job_)), comm_(std::exchange(other.comm_, MPI_COMM_NULL)), changes_(other.changes_) {}
    Exchange& operator=(Exchange&&) = delete;
    /// As for a Job, a rank that an exception is unwinding does not wait for the others. If it then goes on, the job
    /// ends at its next should_resize, sync or couple.
    ~Exchange() {
        if (comm_ == MPI_COMM_NULL) return;
        const bool is_unwinding = std::uncaught_exceptions() != exceptions_at_start_;
        (is_unwinding ? ductile_abandon_exchange : ductile_uncouple)(job_.c_str());
    }

    /// Collective. Ends the exchange before the end of its scope.
    void uncouple() {
        if (std::exchange(comm_, MPI_COMM_NULL) != MPI_COMM_NULL) detail::checked(ductile_uncouple(job_.c_str()));
    }

    const std::string& job() const { return job_; }
    MPI_Comm comm() const { return comm_; }
    bool peer_is_new() const { return (changes_ & DUCTILE_PEER_NEW) != 0; }
    bool peer_has_resized() const { return (changes_ & DUCTILE_PEER_RESIZED) != 0; }
    bool peer_has_recovered() const { return (changes_ & DUCTILE_PEER_RECOVERED) != 0; }

private:
    friend class Coupler;
    Exchange(std::string job, MPI_Comm comm)
        : job_(std::move(job)), comm_(comm), changes_(detail::checked(ductile_peer_changes(job_.c_str()))) {}

    std::string job_;
    MPI_Comm comm_;
    int changes_;
    int exceptions_at_start_ = std::uncaught_exceptions();
};

// NOLINTBEGIN(readability-convert-member-functions-to-static): the verbs are valid only while the Job exists
/// A part of Job.
class Coupler {
public:
    Exchange couple(const std::string& job) {
        MPI_Comm comm = MPI_COMM_NULL;
        detail::checked(ductile_couple(job.c_str(), &comm));
        return {job, comm};
    }
    [[nodiscard]] std::optional<Exchange> couple_within(const std::string& job, double timeout_s) {
        MPI_Comm comm = MPI_COMM_NULL;
        if (detail::checked(ductile_couple_within(job.c_str(), timeout_s, &comm)) == 0) return std::nullopt;
        return Exchange(job, comm);
    }
    [[nodiscard]] std::optional<Exchange> couple_any(double timeout_s) {
        std::array<char, DUCTILE_MAX_JOB_NAME> job{};
        MPI_Comm comm = MPI_COMM_NULL;
        if (detail::checked(ductile_couple_any(job.data(), timeout_s, &comm)) == 0) return std::nullopt;
        return Exchange(job.data(), comm);
    }
};
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace ductile

#endif
