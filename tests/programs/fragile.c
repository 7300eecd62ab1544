// A lock-step job for faults. Each cell of a ring depends on its neighbour and on the step, so the result tells of
// any cell or step that was lost, repeated or misplaced. tests/e2e/fragile.py works it out independently.
//
//     fragile [KEY=VALUE...]
//
//     steps, cells, step_ms    how much it computes
//     grow_at, shrink_at       the steps at which it asks for the sizes 1..4 and 1..2
//     fail, fail_at            how the last rank fails at that step: kill, segv, stop, abort, exit, or unnoticed
//     always=1                 it does so in every life, and not only once
//     trap, trap_at            the first rank in that phase, from that step on, links `trapped` to its host's name,
//                              and waits for the file `go`
//
// While the file `hold` exists it marks time before its last step. Rank 0 appends its epoch to `journal` at each step.

#include <ductile/ductile.h>
#include <fcntl.h>
#include <inttypes.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static char** arguments;
static ductile_block cells;
static int64_t step;
static int rank, size;
static enum { starting, computing, crossing } activity;

static const char* text(const char* key) {
    const size_t length = strlen(key);
    for (char** word = arguments + 1; *word != NULL; ++word) {
        if (strncmp(*word, key, length) == 0 && (*word)[length] == '=') return *word + length + 1;
    }
    return "";
}

static int64_t number(const char* key, int64_t otherwise) {
    return *text(key) ? strtoll(text(key), NULL, 10) : otherwise;
}

static int exists(const char* file) { return access(file, F_OK) == 0; }

static int is_first_to_create(const char* file) {
    const int descriptor = open(file, O_WRONLY | O_CREAT | O_EXCL, 0644);
    return descriptor >= 0 && close(descriptor) == 0;
}

static void pass(const char* phase) {
    if (strcmp(text("trap"), phase) != 0 || (activity != starting && step < number("trap_at", 0))) return;
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    if (symlink(host, "trapped") != 0) return;
    while (!exists("go")) usleep(2000);
}

// Blocking MPI calls spin, and tests run many more ranks than there are cores.
static void await(int count, MPI_Request* requests) {
    MPI_Status statuses[2];
    for (int done = 0; MPI_Testall(count, requests, &done, statuses) == MPI_SUCCESS && !done;) usleep(2000);
}

static uint64_t sum(uint64_t value) {
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD, &request);
    await(1, &request);
    return value;
}

static void advance(void) {
    uint64_t* values = cells.data;
    uint64_t left = 0;
    MPI_Request requests[2];
    MPI_Irecv(&left, 1, MPI_UINT64_T, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&values[cells.count - 1], 1, MPI_UINT64_T, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
    await(2, requests);
    for (int64_t i = 0; i < cells.count; ++i) {
        const uint64_t old = values[i];
        values[i] = old * 6364136223846793005U + (left >> 7) + (uint64_t)(cells.first + i + step);
        left = old;
    }
    ++step;
}

static void note_in_journal(void) {
    FILE* journal = fopen("journal", "a");
    if (journal == NULL) exit(2);
    fprintf(journal, "%d\n", ductile_epoch());
    fclose(journal);
}

// The last rank dies while a child keeps its output open, which delays the news. Rank 0 sees the death, and aborts.
static void die_unnoticed(void) {
    const pid_t victim = (pid_t)sum(rank == size - 1 ? (uint64_t)getpid() : 0);
    if (rank == size - 1) {
        if (fork() == 0) pause();
        raise(SIGKILL);
    }
    while (kill(victim, 0) == 0) usleep(1000);
    MPI_Abort(MPI_COMM_WORLD, 7);
}

static void fail(const char* how) {
    if (!sum(rank == 0 && (is_first_to_create("failed") || number("always", 0)))) return;
    if (strcmp(how, "unnoticed") == 0) die_unnoticed();
    if (rank != size - 1) return;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGSEGV, SIG_DFL);
    if (strcmp(how, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 7);
    if (strcmp(how, "exit") == 0) _exit(5);
    raise(strcmp(how, "stop") == 0 ? SIGSTOP : strcmp(how, "segv") == 0 ? SIGSEGV : SIGKILL);
}

static int pack(void* context, ductile_packer* packer, int new_rank, int new_size) {
    (void)context, (void)new_rank;
    pass(activity == computing ? "snapshot/save" : new_size > size ? "resize/fill" : "resize/drain");
    return ductile_pack(packer, 0, &step, sizeof step);
}

static int unpack(void* context, const void* data, size_t bytes) {
    (void)context, (void)data, (void)bytes;
    if (activity == starting && exists("failed")) pass("recovery/restore");
    return 0;
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
static int on_finalize(MPI_Comm comm, int key, void* value, void* state) {
    (void)comm, (void)key, (void)value, (void)state;
    pass(activity == crossing ? "resize/renew" : "finalize");
    return MPI_SUCCESS;
}

static void begin_epoch(void) {
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    activity = computing;
    if (rank != 0) return;
    close(open("running", O_WRONLY | O_CREAT, 0644));
    printf("epoch=%d size=%d step=%" PRId64 " fresh=%d\n", ductile_epoch(), size, step, ductile_is_fresh());
}

static void compute(void) {
    const int64_t steps = number("steps", 40);
    while (step < steps) {
        if (ductile_should_resize()) {
            activity = crossing;
            pass("resize/commit");
            return;
        }
        if (step == number("fail_at", -1)) fail(text("fail"));
        usleep((useconds_t)number("step_ms", 10) * 1000);
        pass("step");
        if (step == steps - 1 && sum(rank == 0 && exists("hold"))) continue;
        if (rank == 0) note_in_journal();
        advance();
        if (rank == 0 && step == number("grow_at", -1)) ductile_request_size(NULL, "1..4");
        if (rank == 0 && step == number("shrink_at", -1)) ductile_request_size(NULL, "1..2");
    }
}

int main(int argc, char** argv) {
    (void)argc;
    arguments = argv;
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    pass(exists("failed") ? "recovery/start" : exists("running") ? "resize/prepare" : "start");

    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_block("cells", &cells, number("cells", 1000), sizeof(uint64_t));
    ductile_track_replicated("step", &step, sizeof step);
    ductile_track_packed("traps", &(ductile_packing){.pack = pack, .unpack = unpack});
    while (ductile_next_epoch()) {
        begin_epoch();
        compute();
    }
    if (!ductile_has_left()) {
        uint64_t total = 0;
        for (int64_t i = 0; i < cells.count; ++i) total += ((uint64_t*)cells.data)[i] * (uint64_t)(cells.first + i + 1);
        total = sum(total);
        if (rank == 0) printf("result=%" PRIu64 "\n", total);
    }
    ductile_finalize();
    free(cells.data);
    return 0;
}
