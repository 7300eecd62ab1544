// An MPI program that knows nothing of Ductile, for the launcher's tests.
//
//     plain [hello | lines COUNT | cat | sleep | abort RANK CODE | exit RANK CODE]

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int world_attribute(int key) {
    int* value = NULL;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, (void*)&value, &found);
    return found ? *value : -1;
}

static void say_hello(int rank) {
    int size = 0, sum = 0, neighbours = 0;
    MPI_Comm node;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    printf("rank=%d size=%d app=%d on_node=%d sum=%d\n", rank, size, world_attribute(MPI_APPNUM), neighbours, sum);
}

// Each line is 20 writes of 300 bytes, so it is longer than what a pipe keeps together.
static void write_lines(int rank, long count) {
    char piece[300];
    memset(piece, 'a' + rank, sizeof piece);
    for (long line = 0; line < count; ++line) {
        for (int i = 0; i < 20; ++i) {
            if (write(STDOUT_FILENO, piece, sizeof piece) < 0) exit(1);
        }
        if (write(STDOUT_FILENO, "\n", 1) < 0) exit(1);
    }
}

static void sleep_for_ever(int rank) {
    printf("rank=%d pid=%d\n", rank, getpid());
    for (;;) pause();
}

int main(int argc, char** argv) {
    const char* mode = argc > 1 ? argv[1] : "hello";
    const long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    const int code = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0;
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    if (strcmp(mode, "hello") == 0) {
        say_hello(rank);
    } else if (strcmp(mode, "lines") == 0) {
        write_lines(rank, number);
    } else if (strcmp(mode, "cat") == 0) {
        for (char line[100]; fgets(line, sizeof line, stdin) != NULL;) printf("%d:%s", rank, line);
    } else if (strcmp(mode, "sleep") == 0) {
        sleep_for_ever(rank);
    } else if (strcmp(mode, "abort") == 0 || strcmp(mode, "exit") == 0) {
        if (rank != number) sleep_for_ever(rank);
        printf("last words\n");
        if (strcmp(mode, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, code);
        exit(code);
    }
    MPI_Finalize();
    return 0;
}
