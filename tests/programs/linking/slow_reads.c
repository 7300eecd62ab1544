// Preloaded, it stands for a disk that gives large reads at 1.6 MB/s.

#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread(int fd, void* buf, size_t nbytes, off_t offset) {
    if (nbytes >= 1 << 18) usleep(160000);
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}
