// Prints what the C++ API says of each rank in each epoch. It is not in lock step: it resizes through sync.
//
//     members [SIZES...]    asks for these in turn; "throw" makes rank 0 throw instead, and "keep" uses a
//                           communicator of Ductile's from the previous epoch

#include <ductile/ductile.hpp>
#include <string>

#include "resizing.h"

namespace {

int size_of(MPI_Comm comm, int (*measure)(MPI_Comm, int*)) {
    int size = 0;
    if (comm != MPI_COMM_NULL) measure(comm, &size);
    return size;
}

void describe(ductile::Job& job) {
    const int previous = job.previous_rank();
    printf("epoch=%d rank=%d member=%d previous=%s fresh=%d group=%d others=%d\n", job.epoch(), world_rank(),
           job.member_id(), previous == MPI_UNDEFINED ? "none" : std::to_string(previous).c_str(), int{job.is_fresh()},
           size_of(job.group_comm(), MPI_Comm_size), size_of(job.newcomers_intercomm(), MPI_Comm_remote_size));

    // One clock: nobody leaves a barrier before everybody has entered it. Agents' origins differ only across hosts.
    double latest_entry = job.time();
    MPI_Allreduce(MPI_IN_PLACE, &latest_entry, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    EXPECT(job.epoch() == 0 || job.time() >= latest_entry);
}

void resize_through_sync(ductile::Job& job, const std::string& sizes) {
    EXPECT(!job.is_leaving());
    if (world_rank() == 0) job.request_size(sizes);
    do {
        while (!job.resize_pending()) usleep(1000);
    } while (!job.sync());
    EXPECT(job.sync() && job.should_resize());
    if (job.is_leaving()) printf("member=%d leaves as rank %d\n", job.member_id(), world_rank());
}

void run(int steps, char** plan) {
    ductile::Job job;
    MPI_Comm kept = MPI_COMM_NULL;
    while (job.next_epoch()) {
        describe(job);
        EXPECT(job.epoch() < steps || !job.sync());
        const std::string step = job.epoch() < steps ? plan[job.epoch()] : "";
        if (step == "throw") {
            if (world_rank() == 0) job.request_size("many");
            MPI_Barrier(MPI_COMM_WORLD);
        } else if (step == "keep") {
            size_of(kept, MPI_Comm_size);
        } else if (!step.empty()) {
            kept = job.newcomers_intercomm();
            resize_through_sync(job, step);
        }
    }
    if (job.has_left()) printf("member=%d has left\n", job.member_id());
}

}  // namespace

int main(int argc, char** argv) {
    try {
        run(argc - 1, argv + 1);
    } catch (const ductile::Exception& error) {
        printf("caught %d: %s\n", error.code(), error.what());
        return 7;
    }
}
