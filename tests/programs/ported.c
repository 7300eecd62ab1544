// ported STEPS [HABIT...]: diffusion along a rod, for `ductile verify`. Each habit is a mistake in the port, or
// something that is right and might look like one.

#include <ductile/ductile.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { CELLS = 48 };

static char** habits;
static int rank, size;
static ductile_block u;
static long step;
static double forcing = 1, simulated;
static int visits;

static int has(const char* habit) {
    for (char** word = habits; *word; ++word) {
        if (strcmp(*word, habit) == 0) return 1;
    }
    return 0;
}

// With save and load, the program has its own share, and in the opposite order.
static double* own;
static int carry(void* context) {
    (void)context;
    const ductile_box box = {.dims = 1, .first = {(size - 1 - rank) * CELLS / size}, .count = {CELLS / size}};
    return ductile_carry_box("own", own, sizeof *own, &box);
}

static double sum_of(const double* cells, long count, long first) {
    double sum = 0;
    for (long i = 0; i < count; ++i) sum += cells[i] * (double)(first + i);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

static void advance(double* cells, long count, long first) {
    const double mean = sum_of(cells, count, first) / CELLS / CELLS;
    for (long i = 0; i < count; ++i) cells[i] += 0.01 * (mean - cells[i]) + forcing / (double)(first + i + 3);
    if (has("static") && step % 8 == 7) forcing *= 0.5;
}

static void misbehave(void) {
    if (ductile_epoch() > 0 && has("crash")) raise(SIGSEGV);
    while (ductile_epoch() > 0 && has("hang")) pause();
    if (rank == 1 && step % 4 == 0 && has("unequal")) ductile_should_resize();
}

static int asks(void) {
    if (has("sync")) return ductile_sync();
    if (!has("polls")) return ductile_should_resize();
    int is_pending = ductile_resize_pending() && !(has("deaf") && step > 2);
    MPI_Bcast(&is_pending, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return is_pending && ductile_sync();
}

static double read_start(void) {
    double from_file = 0, from_input = 0;
    FILE* file = fopen("input/start", "r");
    if (!file || fscanf(file, "%lf", &from_file) != 1 || scanf("%lf", &from_input) != 1) ductile_abort("no input");
    fclose(file);
    return from_file + from_input;
}

int main(int argc, char** argv) {
    const long steps = argc > 1 ? atol(argv[1]) : 0;
    habits = argv + 1;
    struct {
        double seconds;
        void* pointer;
        int calls;
    } record = {0};
    double energy = 0, total = 0, bonus = 0;
    long own_step = 0;
    long* counter = has("counter") || has("lazy") ? &own_step : &step;

    ductile_init(MPI_THREAD_SINGLE);
    if (!has("nothing") && !has("saved")) ductile_track_block("u", &u, CELLS, sizeof(double));
    if (!has("nothing")) ductile_track_replicated("step", &step, sizeof step);
    if (has("clock")) ductile_track_replicated("simulated", &simulated, sizeof simulated);
    if (has("record")) ductile_track_replicated("record", &record, sizeof record);
    if (has("energy") || has("partial")) ductile_track_replicated("energy", &energy, sizeof energy);
    if (has("saved")) ductile_on_save(carry, NULL);
    FILE* log = has("files") ? fopen("log", "a") : NULL;
    double* cells = NULL;
    long first = 0, count = 0;

    while (ductile_next_epoch()) {
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        if (size % 2 != 0 && has("even")) ductile_abort("the size must be even");
        cells = u.data, count = u.count;
        first = has("reversed") || has("saved") ? (size - 1 - rank) * CELLS / size : u.first;
        if (has("saved")) {
            count = CELLS / size;
            cells = own = realloc(own, (size_t)count * sizeof *own);
            carry(NULL);
            ductile_load();
        }
        if (ductile_is_fresh() || has("unguarded")) {
            double start = rank == 0 && has("files") ? read_start() : 0;
            MPI_Bcast(&start, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
            if (has("random")) start = (double)getpid();
            for (long i = 0; i < count; ++i) cells[i] = start + (double)((first + i) * 7 % 11) / 3;
        }
        if (has("freed")) free(u.data), u.data = NULL, cells = calloc(CELLS, sizeof *cells);
        if (has("reallocated")) cells = memcpy(malloc(CELLS * sizeof *cells), cells, (size_t)count * sizeof *cells);
        if (log && rank == 0 && (ductile_is_fresh() || has("header"))) fprintf(log, "step sum time\n");

        while (*counter < steps) {
            if (!has("bottom") && asks()) break;
            misbehave();
            advance(cells, count, first);
            if (step == 1) bonus = 1;
            if (step == steps - 4 && has("late") && count > 0) cells[0] += bonus * (first == 0);
            const double sum = sum_of(cells, count, first);
            total += sum;
            energy = has("partial") ? energy + cells[0] : sum;
            record.seconds = MPI_Wtime(), record.pointer = cells, ++record.calls;
            if (log && rank == 0) fprintf(log, "%ld %.15g %ld\n", step, sum, (long)time(NULL));
            if (has("clock")) simulated += 0.1;
            if (has("visits")) ++visits;
            ++*counter;
            if (has("bottom") && ductile_should_resize()) break;
        }
        if (has("lazy")) step = own_step;
        if (has("dies") && step < steps) raise(SIGSEGV);
    }
    if (!ductile_has_left()) {
        const double sum = has("total") ? total : sum_of(cells, count, first);
        if (rank == 0 && !has("silent")) printf("sum %.15g\n", sum);
        if (rank == 0) printf("elapsed %.1f s in %d epochs\n", ductile_time(), ductile_epoch() + 1);
        if (has("beside")) fclose(fopen(strcat(strcpy((char[4096]){0}, argv[0]), ".out"), "w"));
        if (has("into")) fclose(fopen(strrchr(argv[argc - 1], ',') + 1, "w"));
    }
    return ductile_finalize();
}
