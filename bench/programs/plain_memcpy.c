// plain_memcpy BYTES: one core copies between two buffers whose pages are in place.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    const size_t bytes = strtoul(argv[1], NULL, 10);
    char* volatile source = memset(malloc(bytes), 1, bytes);
    char* volatile target = memset(malloc(bytes), 2, bytes);
    const double start = now_ms();
    memcpy(target, source, bytes);
    printf("move_ms=%f\n", now_ms() - start);
    const int is_wrong = target[bytes / 2] != 1;
    free(source);
    free(target);
    return is_wrong;
}
