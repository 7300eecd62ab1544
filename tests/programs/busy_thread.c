// A thread that opens descriptors and installs a signal handler while MPI starts and ends, as a logger might.
//
//     busy_thread RESIZES
//
// The hooks let it work at exactly those moments. It takes every number that MPI_Finalize has just given up.

#include <arpa/inet.h>
#include <ductile/bindings.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "resizing.h"

enum { most_descriptors = 900, eventfds_in_a_round = 30 };

static int descriptors[most_descriptors], count;
static int sockets[most_descriptors], socket_count;
static int signal_count;

static void hear(int signal) { (void)signal; }

static int keep(int fd) {
    EXPECT(fd >= 0 && count < most_descriptors);
    return descriptors[count++] = fd;
}

static void connect_over_loopback(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    const int server = keep(socket(AF_INET, SOCK_STREAM, 0));
    EXPECT(bind(server, (struct sockaddr*)&address, length) == 0 && listen(server, 1) == 0);
    EXPECT(getsockname(server, (struct sockaddr*)&address, &length) == 0);
    const int client = sockets[socket_count++] = keep(socket(AF_INET, SOCK_STREAM, 0));
    EXPECT(connect(client, (struct sockaddr*)&address, length) == 0);
}

static void* work(void* unused) {
    for (int i = 0; i < eventfds_in_a_round; ++i) keep(eventfd(0, 0));
    keep(epoll_create1(0));
    int ends[2];
    EXPECT(pipe(ends) == 0);
    keep(ends[0]);
    keep(ends[1]);
    char name[40];
    (void)snprintf(name, sizeof name, "/busy_thread.%d", getpid());
    keep(shm_open(name, O_CREAT | O_RDWR, 0600));
    shm_unlink(name);
    connect_over_loopback();
    EXPECT(signal(SIGRTMIN + signal_count++, hear) != SIG_ERR);
    return unused;
}

static void let_thread_work(void) {
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static int init(void* context, int thread_level) {
    (void)context;
    let_thread_work();
    return MPI_Init_thread(NULL, NULL, thread_level, &thread_level);
}

static int finalize(void* context) {
    (void)context;
    const int result = MPI_Finalize();
    let_thread_work();
    return result;
}

static void check(void) {
    for (int i = 0; i < count; ++i) {
        EXPECT(fcntl(descriptors[i], F_GETFD) >= 0);
        for (int earlier = 0; earlier < i; ++earlier) EXPECT(descriptors[earlier] != descriptors[i]);
    }
    for (int i = 0; i < socket_count; ++i) {
        int is_prompt = 1;
        socklen_t length = sizeof is_prompt;
        EXPECT(getsockopt(sockets[i], IPPROTO_TCP, TCP_NODELAY, &is_prompt, &length) == 0 && !is_prompt);
    }
    for (int i = 0; i < signal_count; ++i) EXPECT(signal(SIGRTMIN + i, hear) == hear);
}

int main(int argc, char** argv) {
    EXPECT(argc == 2);
    ductile_init(MPI_THREAD_FUNNELED);
    ductile_set_mpi_hooks(&(ductile_mpi_hooks){.init = init, .finalize = finalize});
    while (ductile_next_epoch()) {
        check();
        if (ductile_epoch() < strtol(argv[1], NULL, 10)) resize_to_other_size();
    }
    if (ductile_member_id() == 0) printf("%d rounds are intact\n", signal_count);
    return ductile_finalize();
}
