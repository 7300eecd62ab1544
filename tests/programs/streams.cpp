// Writes each step's number through all kinds of C++ streams, and adds up a number a step from standard input.
// tests/e2e/test_streams.py has the script, which streams.f90 and streams.py follow too.
//
//     streams waiting|stdio|cin|fast_cin STEPS
//     streams thread

#include <ductile/ductile.h>
#include <mpi.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <locale>
#include <string>
#include <thread>
#include <vector>

namespace {

std::ofstream early("early.out", std::ios::app);  // NOLINT(cert-err58-cpp)

struct Outputs {
    Outputs() {
        imbued.imbue(std::locale("C.UTF-8"));
        wide.imbue(std::locale("C.UTF-8"));
    }

    void write(long step) {
        early << step << '\n';
        imbued << step << '\n';
        wide << step << L'\n';
        std::cout << step << '\n';
        std::ofstream("closed.out", std::ios::app) << step << '\n';
        // These two end each step at an address where they have never been written to.
        moved.front() << step << '\n';
        moved.reserve(moved.capacity() + 1);
        swapped << step << '\n';
        std::ofstream spare;
        spare.swap(swapped);
        swapped = std::move(spare);
    }

    std::fstream imbued{"imbued.out", std::ios::app};
    std::wofstream wide{"wide.out", std::ios::app};
    std::ofstream swapped{"swapped.out", std::ios::app};
    std::vector<std::ofstream> moved = [] {
        std::vector<std::ofstream> files;
        files.emplace_back("moved.out", std::ios::app);
        return files;
    }();
};

long read_number(const std::string& how) {
    long number = 0;
    if (how == "stdio" && std::scanf("%ld", &number) != 1)
        ductile_abort("the input has ended");  // NOLINT(cert-err34-c)
    if (how.ends_with("cin") && !(std::cin >> number)) ductile_abort("the input has ended");
    return number;
}

/// A thread counts into a file, while the main thread takes snapshots until `go` exists.
void write_beside_snapshots() {
    std::atomic<bool> is_done{false};
    std::thread writer([&is_done] {
        std::ofstream file("thread.out");
        for (long line = 0; !is_done; ++line) {
            (file << line).put('\n');
            if (line % 1000 == 0) ::usleep(1000);
        }
    });
    while (ductile_next_epoch() != 0) {
        while (!std::filesystem::exists("go") && ductile_should_resize() == 0) ::usleep(1000);
    }
    is_done = true;
    writer.join();
}

void follow_script(const std::string& how, long steps) {
    static long step = 0;
    static long sum = 0;
    Outputs outputs;
    ductile_track_replicated("step", &step, sizeof step);
    ductile_track_replicated("sum", &sum, sizeof sum);
    while (ductile_next_epoch() != 0) {
        while (step < steps && ductile_should_resize() == 0) {
            if (step == 20 && !std::filesystem::exists("go")) {
                ::usleep(2000);
                continue;
            }
            if (step == 30 && std::filesystem::remove("die")) static_cast<void>(std::raise(SIGKILL));
            sum += read_number(how);
            outputs.write(step++);
            if (step == 20) ductile_request_snapshot();
        }
    }
    if (ductile_has_left() == 0) std::ofstream("sum") << sum;
}

}  // namespace

int main(int /*argc*/, char** argv) {
    const std::string how = argv[1];
    if (how != "cin") std::ios::sync_with_stdio(false);
    if (how == "waiting") std::thread([] { static_cast<void>(std::getchar()); }).detach();
    ductile_init(MPI_THREAD_FUNNELED);
    if (how == "thread") {
        write_beside_snapshots();
    } else {
        follow_script(how, std::stol(argv[2]));
    }
    return ductile_finalize();
}
