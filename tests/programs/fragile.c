// A lock-step job for faults. Each group has a ring of cells, which depend on their neighbours and on the step, and
// accounts that it packs itself. So the result tells of anything that was lost, repeated or misplaced.
// tests/e2e/fragile.py works it out independently. What is wrong in another way gives a line "wrong: ...".
//
//     fragile [KEY=VALUE...]
//
//     steps, cells, step_ms    how much it computes
//     grow_at, shrink_at       the steps at which it asks for the sizes 1..4 and 1..2
//     replace_at               the step at which it asks for a newcomer in place of rank 0
//     uneven_ms                in every third step, one rank takes so much longer
//     late_at, late_ms         in that step rank 0 asks for one rank, and then takes so much longer
//     log                      a file that is opened with "w" before the loop, and gets a buffered line at each step
//     input=1                  rank 0 reads the number of each step from standard input
//     fail, fail_at            how the last rank fails at that step: kill, segv, stop, abort, exit, or unnoticed
//     always=1                 it does so in every life, and not only once
//     trap, trap_at            the first rank in that phase, from that step on, links `trapped` to its host's name,
//                              and waits for the file `go`
//
// While the file `hold` exists it marks time before its last step. Rank 0 appends its epoch to `journal` at each step.

#include <ductile/ductile.h>
#include <ductile/groups.h>
#include <fcntl.h>
#include <inttypes.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { account_count = 60 };

typedef struct {
    uint64_t key, value;
    int is_resized;  // It was packed for a resize, and so must reach the rank `key % size`.
} Account;

typedef struct {
    Account items[account_count];
    int count;
} Accounts;

static char** arguments;
static ductile_block cells;
static int64_t step;
static Accounts accounts, unpacked;
static FILE* log_file;
static MPI_Comm group;
static int rank, size, world_rank;  // The first two are those of the group.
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

static void expect(int is_right, const char* otherwise) {
    if (!is_right) printf("wrong: %s, at step %" PRId64 "\n", otherwise, step);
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
    MPI_Irecv(&left, 1, MPI_UINT64_T, (rank + size - 1) % size, 0, group, &requests[0]);
    MPI_Isend(&values[cells.count - 1], 1, MPI_UINT64_T, (rank + 1) % size, 0, group, &requests[1]);
    await(2, requests);
    for (int64_t i = 0; i < cells.count; ++i) {
        const uint64_t old = values[i];
        values[i] = old * 6364136223846793005U + (left >> 7) + (uint64_t)(cells.first + i + step);
        left = old;
    }
    for (Account* account = accounts.items; account < accounts.items + accounts.count; ++account) {
        account->value = account->value * 31 + account->key + (uint64_t)step;
    }
    ++step;
}

static void read_and_write(void) {
    if (rank == 0 && log_file != NULL) fprintf(log_file, "%" PRId64 "\n", step);
    if (world_rank != 0) return;
    char line[32] = "";
    if (number("input", 0)) expect(fgets(line, sizeof line, stdin) && strtoll(line, NULL, 10) == step, "other input");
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

// Like many programs, it rebuilds its structure only once it has all parcels.
static void take_in_unpacked(void) {
    while (unpacked.count > 0) accounts.items[accounts.count++] = unpacked.items[--unpacked.count];
    for (Account* account = accounts.items; account < accounts.items + accounts.count; ++account) {
        expect(!account->is_resized || (int)(account->key % (uint64_t)size) == rank, "an account of another rank");
        account->is_resized = 0;
    }
}

static int pack(void* context, ductile_packer* packer, int new_rank, int new_size) {
    (void)context;
    pass(activity == computing ? "snapshot/save" : new_size > size ? "resize/fill" : "resize/drain");
    expect(unpacked.count == 0 || !unpacked.items[0].is_resized, "packed twice in one resize");
    take_in_unpacked();  // A snapshot that is restored at another size.
    int kept = 0;
    for (int i = 0; i < accounts.count; ++i) {
        Account account = accounts.items[i];
        account.is_resized = activity != computing;
        const int owner = (int)(account.key % (uint64_t)new_size);
        if (owner == new_rank) {
            accounts.items[kept++] = account;
        } else if (ductile_pack(packer, owner, &account, sizeof account) != 0) {
            return 1;
        }
    }
    accounts.count = kept;
    return 0;
}

static int unpack(void* context, const void* data, size_t bytes) {
    (void)context;
    if (activity == starting && exists("failed")) pass("recovery/restore");
    if (bytes != sizeof(Account) || accounts.count + unpacked.count == account_count) return 1;
    unpacked.items[unpacked.count++] = *(const Account*)data;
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
    ductile_group_comm(NULL, &group);
    MPI_Comm_rank(group, &rank);
    MPI_Comm_size(group, &size);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    activity = computing;
    if (ductile_is_fresh()) {
        for (int i = rank; i < account_count; i += size) accounts.items[accounts.count++].key = (uint64_t)i;
        if (rank == 0 && log_file != NULL) fputs("steps\n", log_file);
    }
    take_in_unpacked();
    if (world_rank != 0) return;
    close(open("running", O_WRONLY | O_CREAT, 0644));
    printf("epoch=%d size=%d step=%" PRId64 " fresh=%d\n", ductile_epoch(), size, step, ductile_is_fresh());
}

static void work(void) {
    int64_t milliseconds = number("step_ms", 10);
    if (step % 3 == 0 && step / 3 % size == rank) milliseconds += number("uneven_ms", 0);
    if (rank == 0 && step == number("late_at", -1) && is_first_to_create("was_late")) {
        ductile_request_size(NULL, "1");
        milliseconds += number("late_ms", 0);
    }
    usleep((useconds_t)milliseconds * 1000);
}

static void ask_for_sizes(void) {
    const int is_replaced = step == number("replace_at", -1);
    if (is_replaced && size > 1) ductile_request_removal(&(int){ductile_member_id()}, 1);
    if (is_replaced || step == number("grow_at", -1)) ductile_request_size(NULL, is_replaced ? "1..3" : "1..4");
    if (step == number("shrink_at", -1)) ductile_request_size(NULL, "1..2");
}

static void compute(void) {
    const int64_t steps = number("steps", 40);
    while (step < steps) {
        if (ductile_should_resize()) {
            activity = crossing;
            pass("resize/commit");
            return;
        }
        take_in_unpacked();
        if (step == number("fail_at", -1)) fail(text("fail"));
        work();
        pass("step");
        if (step == steps - 1 && sum(rank == 0 && exists("hold"))) continue;
        read_and_write();
        advance();
        if (rank == 0) ask_for_sizes();
    }
}

int main(int argc, char** argv) {
    (void)argc;
    arguments = argv;
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    pass(exists("failed") ? "recovery/start" : exists("running") ? "resize/prepare" : "start");
    if (*text("log")) log_file = fopen(text("log"), "w");

    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_block("cells", &cells, number("cells", 1000), sizeof(uint64_t));
    ductile_track_replicated("step", &step, sizeof step);
    ductile_track_packed("accounts", &(ductile_packing){.pack = pack, .unpack = unpack});
    while (ductile_next_epoch()) {
        begin_epoch();
        compute();
    }
    if (!ductile_has_left()) {
        uint64_t total = 0;
        for (int64_t i = 0; i < cells.count; ++i) total += ((uint64_t*)cells.data)[i] * (uint64_t)(cells.first + i + 1);
        for (int i = 0; i < accounts.count; ++i) total += accounts.items[i].value * (accounts.items[i].key + 1);
        total = sum(total);
        if (world_rank == 0) printf("result=%" PRIu64 "\n", total);
    }
    ductile_finalize();
    free(cells.data);
    return log_file != NULL && fclose(log_file) != 0;
}
