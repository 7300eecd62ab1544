// Keeps files in other ways than logger.cpp, and like it runs until the file `stop` exists. Its argument is a
// parameter.

#include <fstream>
#include <string>

#include "resizing.h"

namespace {

constexpr int most_steps = 20000;

/// Laid out before the loop, and filled in it.
void mark_table(long step) {
    std::string marks;
    std::ifstream("table") >> marks;
    EXPECT(marks.find('-') >= static_cast<size_t>(step));
    FILE* table = fopen("table", "r+");
    fseek(table, step, SEEK_SET);
    fputc('x', table);
    fclose(table);
}

/// Its head is corrected more often than it grows.
void add_to_trajectory(FILE* trajectory, long step) {
    if (step % 3 == 0) fprintf(trajectory, "%ld\n", step);
    const long end = ftell(trajectory);
    rewind(trajectory);
    fprintf(trajectory, "%6ld\n", step);
    fseek(trajectory, end, SEEK_SET);
}

}  // namespace

int main(int /*count*/, char** arguments) {
    ductile_init(MPI_THREAD_SINGLE);
    long step = 0;
    ductile_track_replicated("step", &step, sizeof step);

    int setting = 0;
    std::fstream held_input("held-input");
    held_input >> setting;
    if (FILE* input = fopen("closed-input", "r+")) {
        setting += fgetc(input);
        fclose(input);
    }
    std::fstream counter("counter");
    counter >> setting;

    std::ofstream("parameter") << arguments[1];
    std::ofstream("table") << std::string(most_steps, '-');
    std::ofstream result("result");
    std::ofstream document(getenv("DOCUMENT") != nullptr ? getenv("DOCUMENT") : "document");
    FILE* trajectory = fopen("trajectory", "w");
    fprintf(trajectory, "%6d\n", 0);
    FILE* late = nullptr;

    for (int stops = 0; ductile_next_epoch() > 0;) {
        for (const long first = step; stops == 0 && ductile_should_resize() == 0; ++step) {
            if (world_rank() == 0) {
                if (late == nullptr) late = fopen("late.log", "w");
                fprintf(late, "%ld\n", step);
                document << step << '\n';
                mark_table(step);
                add_to_trajectory(trajectory, step);
                counter.clear();
                counter.seekp(0) << step << std::flush;
                const std::ofstream frame("frames/" + std::to_string(step));
                if (step == first + 3) fprintf(stderr, "epoch %d pid %d\n", ductile_epoch(), getpid());
                stops = access("stop", F_OK) == 0;
            }
            MPI_Bcast(&stops, 1, MPI_INT, 0, MPI_COMM_WORLD);
            usleep(5000);
        }
    }
    document << "end\n";
    if (ductile_has_left() == 0 && world_rank() == 0) {
        result << arguments[1];
        fprintf(stderr, "steps %ld\n", step);
    }
    return ductile_finalize();
}
