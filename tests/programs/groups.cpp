// Checks the calls of ductile/groups.h against MPI in every epoch, and prints what each rank sees.
//
//     groups GROUP...      the names of all groups, in the job's order
//
// It ends when the file `stop` exists. While a file `remove-N` exists, every rank asks that member N leave.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ductile/ductile.hpp>
#include <numeric>
#include <string>
#include <vector>

namespace {

constexpr int items = 101;

void check(bool holds, const char* what) {
    if (!holds) ductile_abort(what);
}

template <class Call>
void check_refused(Call call, const std::string& words) {
    try {
        call();
    } catch (const ductile::Exception& error) {
        return check(std::string(error.what()).find(words) != std::string::npos, error.what());
    }
    ductile_abort(("no error about " + words).c_str());
}

int rank_in(MPI_Comm comm) {
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

std::string listed(const std::vector<int>& members) {
    std::string text;
    for (const int member : members) text += (text.empty() ? "" : ",") + std::to_string(member);
    return "[" + text + "]";
}

void check_intercomms(ductile::Job& job, const std::vector<std::string>& groups) {
    for (const std::string& other : groups) {
        if (other == job.group_name()) continue;
        MPI_Comm comm = job.group_intercomm(other);
        check(comm == job.group_intercomm(other), "a second call gave another communicator");
        const int own = job.member_id();
        std::vector<int> theirs(static_cast<size_t>(job.group_size(other)));
        MPI_Allgather(&own, 1, MPI_INT, theirs.data(), 1, MPI_INT, comm);
        int rank = job.group_first_rank(other);
        for (const int member : theirs) {
            check(job.member_of_rank(rank) == member && job.rank_of_member(member) == rank, "members and ranks differ");
            ++rank;
        }
    }
}

void check_errors(ductile::Job& job) {
    check_refused([&] { job.group_intercomm(job.group_name()); }, "own group");
    check_refused([&] { job.group_size("ice"); }, "no group \"ice\"");
    check_refused([&] { job.member_of_rank(99); }, "no rank 99");
    check_refused([&] { job.request_removal({99}); }, "no member 99");
    check(job.rank_of_member(99) == MPI_UNDEFINED, "an unknown member has a rank");
    check(ductile_members_joined(nullptr, 1) == DUCTILE_ERR_USAGE, "a null list was taken");
}

bool exists(const std::string& file) { return access(file.c_str(), F_OK) == 0; }

bool should_stop() {
    int stop = exists("stop") ? 1 : 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request);
    for (int done = 0; done == 0; usleep(5000)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return stop != 0;  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): MPI_Test completes it
}

}  // namespace

int main(int argc, char** argv) {
    const std::vector<std::string> groups(argv + 1, argv + argc);
    ductile::Job job;
    const int mark = static_cast<unsigned char>(job.group_name().c_str()[0]);
    std::vector<int> data;
    job.track_block("data", data, items);

    while (job.next_epoch()) {
        const int rank = rank_in(MPI_COMM_WORLD);
        check(rank == job.group_first_rank(job.group_name()) + rank_in(job.group_comm()), "the group is out of place");
        if (job.is_fresh()) std::fill(data.begin(), data.end(), mark);
        int sum = std::accumulate(data.begin(), data.end(), 0);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, job.group_comm());
        check(sum == items * mark, "the group's data is wrong");
        check_intercomms(job, groups);
        check_errors(job);

        std::printf(
            "{\"epoch\":%d,\"rank\":%d,\"member\":%d,\"group\":\"%s\",\"pid\":%d,\"items\":%zu,\"joined\":%s,\"left\":%"
            "s}\n",
            job.epoch(), rank, job.member_id(), job.group_name().c_str(), getpid(), data.size(),
            listed(job.members_joined()).c_str(), listed(job.members_left()).c_str());
        std::fflush(stdout);

        int size = 0;
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        while (!should_stop() && !job.should_resize()) {
            for (int other = 0; other < size; ++other) {
                const int member = job.member_of_rank(other);
                if (exists("remove-" + std::to_string(member))) job.request_removal({member});
            }
        }
    }
}
