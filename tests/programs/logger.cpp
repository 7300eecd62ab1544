// Opens logs before its loop in all the usual ways, and writes a line to each at every step until the file `stop`
// exists. bindings/logger.f90 and bindings/logger.py do the same.

#include <fcntl.h>
#include <sys/mman.h>

#include <fstream>
#include <string>

#include "resizing.h"

namespace {

void put(int fd, const std::string& text) { EXPECT(write(fd, text.data(), text.size()) == std::ssize(text)); }

long read_number(const char* path) {
    long number = -1;
    std::ifstream(path) >> number;
    return number;
}

/// Leaves the file at its beginning, where a log would be at its end.
void use_scratch(FILE* scratch, long step) {
    long back = -1;
    fwrite(&step, sizeof step, 1, scratch);
    rewind(scratch);
    EXPECT(fread(&back, sizeof back, 1, scratch) == 1 && back == step);
    rewind(scratch);
}

}  // namespace

int main() {
    FILE* early = fopen("early.log", "w");
    fputs("header\n", early);
    ductile_init(MPI_THREAD_SINGLE);
    long step = 0;
    ductile_track_replicated("step", &step, sizeof step);

    FILE* readable = fopen("readable.log", "w+");
    fputs("header\n", readable);
    std::ofstream stream("ofstream.log");
    stream << "header\n";
    const int created = creat("creat.log", 0666);
    const int kept = open("kept.log", O_WRONLY | O_CREAT, 0666);
    put(created, "header\n");
    put(kept, "header\n");
    std::ofstream("reopened.log") << "header\n";
    remove("removed.log");
    const int mapped = open("steps.map", O_RDWR | O_CREAT | O_TRUNC, 0666);
    constexpr long mapped_steps = 100000;
    EXPECT(ftruncate(mapped, mapped_steps) == 0);
    auto* marks = static_cast<char*>(mmap(nullptr, mapped_steps, PROT_READ | PROT_WRITE, MAP_SHARED, mapped, 0));

    const std::string member = std::to_string(ductile_member_id());
    FILE* scratch = fopen(("scratch." + member).c_str(), "w+");
    std::ofstream("pid." + member) << getpid();
    EXPECT(read_number(("pid." + member).c_str()) == getpid());

    for (int stops = 0; ductile_next_epoch() > 0;) {
        EXPECT(read_number(("pid." + member).c_str()) == getpid());
        for (const long first = step; stops == 0 && ductile_should_resize() == 0; ++step) {
            use_scratch(scratch, step);
            if (world_rank() == 0) {
                const std::string line = std::to_string(step) + "\n";
                for (FILE* log : {early, readable, stdout}) fputs(line.c_str(), log);
                stream << line;
                put(created, line);
                put(kept, line);
                for (const char* log : {"reopened.log", "removed.log"}) std::ofstream(log, std::ios::app) << line;
                marks[step] = 'x';
                if (step == first + 3) fprintf(stderr, "epoch %d pid %d\n", ductile_epoch(), getpid());
                stops = access("stop", F_OK) == 0;
            }
            MPI_Bcast(&stops, 1, MPI_INT, 0, MPI_COMM_WORLD);
            usleep(5000);
        }
    }
    if (ductile_has_left() == 0 && world_rank() == 0) fprintf(stderr, "steps %ld\n", step);
    return ductile_finalize();
}
