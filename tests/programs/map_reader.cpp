// Prints in each epoch what a rank is told of its resources, until the file of its argument exists.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ductile/ductile.hpp>
#include <string>

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    ductile::Job job;
    while (job.next_epoch()) {
        std::string map;
        for (const ductile_host& host : ductile::resource_map()) {
            map += (map.empty() ? "" : ",") + std::string(host.name) + ":" + std::to_string(host.cpus);
        }
        const char* threads = std::getenv("OMP_NUM_THREADS");
        std::printf("epoch=%d map=%s threads=%s\n", job.epoch(), map.c_str(), threads != nullptr ? threads : "-");
        std::fflush(stdout);
        for (int stops = 0; stops == 0 && !job.should_resize();) {
            usleep(20'000);
            stops = static_cast<int>(access(argv[1], F_OK) == 0);
            MPI_Bcast(&stops, 1, MPI_INT, 0, MPI_COMM_WORLD);
        }
    }
}
