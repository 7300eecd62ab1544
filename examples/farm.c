// farm [TASKS [ROUNDS]]: a task farm that adds and drops workers while the others keep working. That takes no resize:
// each worker is a world of its own, from MPI_Comm_spawn. A slot is reserved first, so the master never waits in a
// queue. Between two rounds of tasks it has no workers, and can be moved or suspended.
//
//     ductile run -n 1 --hosts localhost:4 ./farm 200
//     ductile run -n 1 --scheduler slurm ./farm 100000

#include <ductile/ductile.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_WORKERS = 64, TASKS_PER_WORKER = 10, NO_TASK = 0 };

typedef struct {
    long tasks, handed_out, sum;
    MPI_Comm workers[MOST_WORKERS];
    int worker_count;
    int reservation;  // 0 for none.
    int may_grow;
} Farm;

// Tasks are numbered from 1, and take uneven times.
static long solve(long task) {
    usleep((useconds_t)(task % 7) * 10000);
    return task * task;
}

static void work(MPI_Comm master) {
    for (long task = NO_TASK;;) {
        MPI_Recv(&task, 1, MPI_LONG, 0, 0, master, MPI_STATUS_IGNORE);
        if (task == NO_TASK) break;
        const long result = solve(task);
        MPI_Send(&result, 1, MPI_LONG, 0, 0, master);
    }
    MPI_Comm_disconnect(&master);
}

// A worker for which nothing is left is let go, and its slot is free for other jobs.
static void employ(Farm* farm, int worker) {
    const long task = farm->handed_out < farm->tasks ? ++farm->handed_out : NO_TASK;
    MPI_Send(&task, 1, MPI_LONG, 0, 0, farm->workers[worker]);
    if (task != NO_TASK) return;
    MPI_Comm_disconnect(&farm->workers[worker]);
    farm->workers[worker] = farm->workers[--farm->worker_count];
    fprintf(stderr, "workers %d\n", farm->worker_count);
}

static void collect(Farm* farm) {
    for (int worker = 0; worker < farm->worker_count; ++worker) {
        int is_done = 0;
        long result = 0;
        MPI_Iprobe(0, 0, farm->workers[worker], &is_done, MPI_STATUS_IGNORE);
        if (!is_done) continue;
        MPI_Recv(&result, 1, MPI_LONG, 0, 0, farm->workers[worker], MPI_STATUS_IGNORE);
        farm->sum += result;
        employ(farm, worker);
    }
}

static void hire(Farm* farm, const char* program) {
    const long backlog = farm->tasks - farm->handed_out;
    const int wants_more = farm->worker_count < MOST_WORKERS && backlog > (long)farm->worker_count * TASKS_PER_WORKER;
    if (wants_more && farm->may_grow && farm->reservation == 0) farm->reservation = ductile_reserve(1);
    if (!wants_more && farm->reservation != 0) {
        ductile_unreserve(farm->reservation);
        farm->reservation = 0;
    }

    ductile_event event;
    if (!ductile_next_event(&event, 0.001) || event.id != farm->reservation) return;
    farm->reservation = 0;
    if (event.kind == DUCTILE_RESERVATION_FAILED) {
        fprintf(stderr, "farm: no further worker: %s\n", event.text);
        farm->may_grow = 0;
    } else if (event.kind == DUCTILE_RESERVED) {
        MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &farm->workers[farm->worker_count++],
                       MPI_ERRCODES_IGNORE);
        fprintf(stderr, "workers %d\n", farm->worker_count);
        employ(farm, farm->worker_count - 1);
    }
}

static long lead(const char* program, long tasks) {
    Farm farm = {.tasks = tasks, .may_grow = 1};
    while (farm.handed_out < tasks || farm.worker_count > 0) {
        hire(&farm, program);
        collect(&farm);
        if (farm.worker_count == 0 && !farm.may_grow && farm.handed_out < tasks) farm.sum += solve(++farm.handed_out);
    }
    return farm.sum;
}

int main(int argc, char** argv) {
    const long tasks = argc > 1 ? strtol(argv[1], NULL, 10) : 200, rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    long round = 0, sum = 0;
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_replicated("round", &round, sizeof round);
    ductile_track_replicated("sum", &sum, sizeof sum);
    while (ductile_next_epoch()) {
        MPI_Comm master;
        int rank = 0;
        MPI_Comm_get_parent(&master);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        if (master != MPI_COMM_NULL) {
            work(master);
            continue;
        }
        for (; round < rounds && !ductile_should_resize(); ++round) {
            if (rank == 0) sum += lead(argv[0], tasks);
            MPI_Bcast(&sum, 1, MPI_LONG, 0, MPI_COMM_WORLD);
        }
        if (round == rounds && rank == 0) printf("tasks %ld sum %ld\n", rounds * tasks, sum);
    }
    ductile_finalize();
    return 0;
}
