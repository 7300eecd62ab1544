// No rank talks to another before the file "go" is there, and then each to all. It makes the file "begun" first.

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "all_to_all.h"

int main(void) {
    MPI_Init(NULL, NULL);
    puts("ready");
    fflush(stdout);
    while (access("go", F_OK) != 0) usleep(10000);
    close(creat("begun", 0600));
    greet_everybody();
    puts("done");
    return MPI_Finalize();
}
