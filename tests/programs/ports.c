// A server and a client that find each other by name, and know nothing of Ductile.
//
//     ports serve NAME...      opens a port for each distinct name, and accepts on them in the order given
//     ports connect NAME...    connects to each in turn
//     ports hold NAME          publishes the name, and ends without withdrawing it once the file "go" is there
//     ports look NAME
//     ports late NAME          looks the name up, and connects once the file "late" is there
//     ports open               prints a port, and accepts on it
//     ports dial PORT
//     ports within             rank 1 connects to rank 0, which is slow to accept

#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { most_names = 16 };

static void talk(const char* role, const char* name, MPI_Comm other) {
    int one = 1, heard = 0, rank = 0;
    MPI_Comm_rank(other, &rank);
    MPI_Allreduce(&one, &heard, 1, MPI_INT, MPI_SUM, other);
    MPI_Comm_disconnect(&other);
    if (rank == 0) printf("%s %s heard %d\n", role, name, heard);
}

static void serve(int rank, int count, char** names) {
    static char ports[most_names][MPI_MAX_PORT_NAME];
    int first[most_names];
    for (int i = 0; i < count; ++i) {
        for (first[i] = 0; strcmp(names[first[i]], names[i]) != 0;) ++first[i];
        if (rank != 0 || first[i] != i) continue;
        MPI_Open_port(MPI_INFO_NULL, ports[i]);
        MPI_Publish_name(names[i], MPI_INFO_NULL, ports[i]);
    }
    for (int i = 0; i < count; ++i) {
        MPI_Comm client;
        MPI_Comm_accept(ports[first[i]], MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client);
        talk("server", names[i], client);
    }
    for (int i = 0; rank == 0 && i < count; ++i) {
        if (first[i] != i) continue;
        MPI_Unpublish_name(names[i], MPI_INFO_NULL, ports[i]);
        MPI_Close_port(ports[i]);
    }
}

static void connect_to(int rank, const char* name) {
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm server;
    if (rank == 0) printf("looking for %s\n", name);
    if (rank == 0) MPI_Lookup_name(name, MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server);
    talk("client", name, server);
}

static void meet_without_name(const char* verb, int rank, const char* given_port) {
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm other;
    const int serves = rank == 0 && given_port == NULL;
    if (serves) MPI_Open_port(MPI_INFO_NULL, port);
    if (strcmp(verb, "open") == 0) printf("port %s\n", port);
    if (strcmp(verb, "within") == 0) MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (serves) {
        usleep(100000);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
    } else {
        MPI_Comm_connect(given_port ? given_port : port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
    }
    talk(serves ? "server" : "client", "-", other);
}

int main(int argc, char** argv) {
    char port[MPI_MAX_PORT_NAME] = "";
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(argv[1], "serve") == 0 && argc - 2 <= most_names) serve(rank, argc - 2, argv + 2);
    for (int i = 2; strcmp(argv[1], "connect") == 0 && i < argc; ++i) connect_to(rank, argv[i]);
    if (strstr("open dial within", argv[1])) meet_without_name(argv[1], rank, argv[2]);

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (strcmp(argv[1], "look") == 0)
        puts(MPI_Lookup_name(argv[2], MPI_INFO_NULL, port) == MPI_SUCCESS ? "found" : "absent");
    if (strcmp(argv[1], "late") == 0 && MPI_Lookup_name(argv[2], MPI_INFO_NULL, port) == MPI_SUCCESS) {
        MPI_Comm server;
        puts("found");
        while (access("late", F_OK) != 0) usleep(10000);
        puts(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server) == MPI_SUCCESS ? "served" : "refused");
    }
    if (strcmp(argv[1], "hold") == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        const int is_published = MPI_Publish_name(argv[2], MPI_INFO_NULL, port) == MPI_SUCCESS;
        puts(is_published ? "published" : "refused");
        while (is_published && access("go", F_OK) != 0) usleep(10000);
    }
    MPI_Finalize();
    return 0;
}
