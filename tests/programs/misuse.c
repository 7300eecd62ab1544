// Calls the C API wrongly, in the way that its argument names. "codes" asks for error codes and prints each refusal.

#include <math.h>
#include <poll.h>
#include <string.h>

#include "resizing.h"

#define SHOW_REFUSAL(call) (EXPECT((call) == DUCTILE_ERR_USAGE), puts(ductile_last_error()))

static void collect_refusals(void) {
    MPI_Comm comm = MPI_COMM_NULL;
    ductile_event event;
    EXPECT(ductile_set_error_mode(DUCTILE_ERRORS_RETURN) == DUCTILE_ERRORS_ARE_FATAL);
    SHOW_REFUSAL(ductile_next_epoch());
    SHOW_REFUSAL(ductile_init(99));
    EXPECT(ductile_init(MPI_THREAD_SINGLE) == 0);
    SHOW_REFUSAL(ductile_init(MPI_THREAD_SINGLE));
    SHOW_REFUSAL(ductile_should_resize());
    EXPECT(ductile_next_epoch() == 1);
    SHOW_REFUSAL(ductile_request_size(NULL, NULL));
    SHOW_REFUSAL(ductile_group_comm("ocean", &comm));
    SHOW_REFUSAL(ductile_bid(1, 0, 1));
    SHOW_REFUSAL(ductile_bid(1, 1, NAN));
    SHOW_REFUSAL(ductile_next_event(&event, -1));

    // None of that has harmed the job.
    EXPECT(ductile_listen() == 0 && ductile_request_size(NULL, "1") == 0);
    struct pollfd events = {.fd = ductile_event_fd(), .events = POLLIN};
    EXPECT(poll(&events, 1, 0) == 0 && ductile_next_event(&event, 0.01) == 0);
    EXPECT(ductile_should_resize() == 0 && ductile_next_epoch() == 0 && ductile_finalize() == 0);
    EXPECT(ductile_next_event(&event, INFINITY) == 0);
    SHOW_REFUSAL(ductile_sync());
}

int main(int argc, char** argv) {
    EXPECT(argc == 2);
    const char* mistake = argv[1];
    if (strcmp(mistake, "codes") == 0) {
        collect_refusals();
        return 0;
    }
    if (strcmp(mistake, "own-init") == 0) MPI_Init(NULL, NULL);
    ductile_init(MPI_THREAD_SINGLE);
    ductile_next_epoch();
    if (strcmp(mistake, "own-finalize") == 0) return MPI_Finalize();
    if (strcmp(mistake, "null") == 0) ductile_request_size(NULL, NULL);
    resize_to_other_size();
    while (strcmp(mistake, "goes-on") == 0) ductile_should_resize();
    return ductile_finalize();
}
