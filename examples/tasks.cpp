// tasks COUNT: a master hands out tasks of uneven length, and sizes the job by its backlog.
//
// The ranks are not in lock step, so they cannot count calls of should_resize. The master watches resize_pending
// instead, calls its workers in, and all meet in sync.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ductile/ductile.hpp>
#include <string>

namespace {

constexpr long tasks_per_worker = 20;
constexpr long max_workers = 8;
// What the master sends in place of a task.
constexpr long order_to_sync = -1;
constexpr long order_to_finish = -2;

struct Progress {
    long handed_out = 0;
    long sum = 0;
};

// The length of a Collatz sequence. The sleep stands for real work, and makes a task take 0 to about 150 ms.
long run_task(long task) {
    long length = 0;
    for (long n = task + 1; n != 1; n = n % 2 == 0 ? n / 2 : 3 * n + 1) ++length;
    usleep(static_cast<useconds_t>(length) * 1000);
    return length;
}

void send(long value, int to) { MPI_Send(&value, 1, MPI_LONG, to, 0, MPI_COMM_WORLD); }

// Sleeps while it waits, where MPI_Recv would spin. Sets `from` to the sender.
long receive(int& from) {
    MPI_Status status;
    for (int arrived = 0; MPI_Iprobe(from, 0, MPI_COMM_WORLD, &arrived, &status) == MPI_SUCCESS && !arrived;) {
        usleep(500);
    }
    from = status.MPI_SOURCE;
    long value = 0;
    MPI_Recv(&value, 1, MPI_LONG, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return value;
}

// Powers of two, so that the job does not resize after every few tasks.
long workers_for(long backlog) {
    long workers = 1;
    while (workers < max_workers && 2 * workers * tasks_per_worker <= backlog) workers *= 2;
    return workers;
}

class Master {
public:
    Master(ductile::Job& job, Progress& progress, long count) : job_(job), progress_(progress), count_(count) {}

    // Hands out tasks until there are none left or a resize is due. Returns the order that the workers got.
    long lead(int workers) {
        if (workers == 0) {
            while (may_go_on()) progress_.sum += run_task(progress_.handed_out++);
        }
        for (int busy = workers; busy > 0;) {
            int worker = MPI_ANY_SOURCE;
            progress_.sum += receive(worker);
            if (busy == workers && may_go_on()) {
                send(progress_.handed_out++, worker);
            } else {
                send(order(), worker);
                --busy;
            }
        }
        return order();
    }

private:
    long backlog() const { return count_ - progress_.handed_out; }
    long order() const { return backlog() == 0 ? order_to_finish : order_to_sync; }

    bool may_go_on() {
        if (workers_for(backlog()) != wanted_) {
            wanted_ = workers_for(backlog());
            // A range, so that the job takes what there is if that is less.
            job_.request_size("1.." + std::to_string(1 + wanted_));
        }
        return backlog() > 0 && !job_.resize_pending();
    }

    ductile::Job& job_;
    Progress& progress_;
    long count_;
    long wanted_ = 0;
};

// Each message to the master is a result, and asks for the next task. Returns the order that ended the work.
long follow() {
    for (long result = 0;;) {
        int master = 0;
        send(result, master);
        const long task = receive(master);
        if (task < 0) return task;
        result = run_task(task);
    }
}

}  // namespace

int main(int argc, char** argv) {
    const long count = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
    if (count < 1) {
        std::fprintf(stderr, "usage: %s COUNT\n", argv[0]);
        return 2;
    }

    ductile::Job job;
    Progress progress;
    job.track_replicated("progress", progress);
    Master master(job, progress, count);

    int rank = 0, size = 0;
    while (job.next_epoch()) {
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        if (rank == 0) {
            std::printf("backlog %ld workers %d\n", count - progress.handed_out, size - 1);
            std::fflush(stdout);
        }
        // sync says no if the resize was dropped in the meantime, and the work then goes on.
        while ((rank == 0 ? master.lead(size - 1) : follow()) == order_to_sync && !job.sync()) {
        }
    }
    if (!job.has_left() && rank == 0) std::printf("tasks %ld sum %ld\n", progress.handed_out, progress.sum);
}
