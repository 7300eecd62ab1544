// Rank 0 prints each line of its input with its host's name, while the job can be resized.
// After "pause" it reads no more until the next epoch. "exit N" ends the job, with N as rank 0's status.

#include <ductile/ductile.h>
#include <mpi.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { go_on = -1 };

// Byte by byte, since what stdio has read ahead would stay behind with this process.
static void read_line(char* line, size_t size) {
    size_t length = 0;
    while (length + 1 < size && read(STDIN_FILENO, line + length, 1) == 1 && line[length] != '\n') ++length;
    line[length] = '\0';
}

// Gives the exit status that the input asks for, or go_on.
static int echo_a_line(int* paused) {
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    if (*paused || poll(&input, 1, 0) != 1) return go_on;
    char line[256];
    char host[256] = "";
    read_line(line, sizeof line);
    gethostname(host, sizeof host - 1);
    printf("%s read %s\n", host, line);
    fflush(stdout);
    *paused = strcmp(line, "pause") == 0;
    return strncmp(line, "exit ", 5) == 0 ? (int)strtol(line + 5, NULL, 10) : go_on;
}

int main(void) {
    int rank = 0;
    int status = go_on;
    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch()) {
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        for (int paused = 0; status == go_on && !ductile_should_resize();) {
            usleep(20000);
            if (rank == 0) status = echo_a_line(&paused);
            MPI_Bcast(&status, 1, MPI_INT, 0, MPI_COMM_WORLD);
        }
    }
    const int is_last_rank_0 = rank == 0 && !ductile_has_left();
    ductile_finalize();
    return is_last_rank_0 ? status : 0;
}
