// Heat diffusion on a square plate whose rows are spread over the ranks. Plain MPI: nothing here knows of Ductile.
#pragma once

#include <mpi.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

struct Problem {
    long size = 0;  // Rows, and columns.
    long steps = 0;
};

inline Problem parse_problem(int argc, char** argv) {
    const auto number = [&](int index) {
        char* end = nullptr;
        const long value = std::strtol(argv[index], &end, 10);
        return end != argv[index] && *end == '\0' ? value : -1;
    };
    const Problem problem = argc == 3 ? Problem{number(1), number(2)} : Problem{};
    if (problem.size < 3 || problem.size > 100000 || problem.steps < 0) {
        std::fprintf(stderr, "usage: %s SIZE STEPS\nSIZE is 3 to 100000. A file called STOP ends the run.\n", argv[0]);
        std::exit(2);
    }
    return problem;
}

inline long even_share(long rows) {
    int rank = 0, ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    return rows / ranks + (rank < rows % ranks ? 1 : 0);
}

// The sum of `count` over the ranks before this one.
inline long offset_of(long count) {
    long end = 0;
    MPI_Scan(&count, &end, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return end - count;
}

// This rank's rows of the plate, and its neighbours. It holds an MPI handle, so it must not outlive MPI.
class Plate {
public:
    Plate(const Problem& problem, const std::vector<double>& u)
        : size_(problem.size),
          steps_(problem.steps),
          rows_(static_cast<long>(u.size()) / size_),
          first_(offset_of(rows_)),
          above_(size_),
          below_(size_),
          next_(u.size()) {
        // With more ranks than rows, some have none and are nobody's neighbour.
        MPI_Comm_split(MPI_COMM_WORLD, rows_ > 0, 0, &owners_);
        int rank = 0;
        MPI_Comm_rank(owners_, &rank);
        if (rows_ > 0 && first_ > 0) up_ = rank - 1;
        if (rows_ > 0 && first_ + rows_ < size_) down_ = rank + 1;
    }
    Plate(const Plate&) = delete;
    Plate& operator=(const Plate&) = delete;
    ~Plate() { MPI_Comm_free(&owners_); }

    // A hot top edge over an unevenly warm plate. The edges keep these temperatures.
    void initialise(std::vector<double>& u) const {
        for (long cell = 0; cell < rows_ * size_; ++cell) {
            const long row = first_ + cell / size_, column = cell % size_;
            u[cell] = row == 0 ? 100.0 : static_cast<double>(20 + (row * 7 + column * 3) % 11);
        }
    }

    bool is_done(long step) const {
        if (step >= steps_) return true;
        if (step % 50 != 0) return false;
        int stop = rows_ > 0 && first_ == 0 && access("STOP", F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
        return stop != 0;
    }

    void advance(std::vector<double>& u) {
        if (rows_ == 0) return;
        shift(u.data(), up_, below_.data(), down_);
        shift(&u[(rows_ - 1) * size_], down_, above_.data(), up_);
        for (long row = 0; row < rows_; ++row) {
            const double* here = &u[row * size_];
            const double* north = row == 0 ? above_.data() : here - size_;
            const double* south = row == rows_ - 1 ? below_.data() : here + size_;
            double* out = &next_[row * size_];
            if (first_ + row == 0 || first_ + row == size_ - 1) {
                std::memcpy(out, here, size_ * sizeof(double));
                continue;
            }
            out[0] = here[0];
            out[size_ - 1] = here[size_ - 1];
            for (long i = 1; i < size_ - 1; ++i) out[i] = 0.25 * (north[i] + south[i] + here[i - 1] + here[i + 1]);
        }
        u.swap(next_);
    }

private:
    void shift(const double* row, int to, double* halo, int from) const {
        const int count = static_cast<int>(size_);
        MPI_Sendrecv(row, count, MPI_DOUBLE, to, 0, halo, count, MPI_DOUBLE, from, 0, owners_, MPI_STATUS_IGNORE);
    }

    long size_, steps_, rows_, first_;
    std::vector<double> above_, below_, next_;
    MPI_Comm owners_ = MPI_COMM_NULL;
    int up_ = MPI_PROC_NULL, down_ = MPI_PROC_NULL;
};

// The checksum covers every bit and its place. It adds integers, so the number of ranks cannot change it.
inline void report(const std::vector<double>& u, long step) {
    uint64_t place = offset_of(static_cast<long>(u.size())), sum = 0;
    for (const double value : u) {
        uint64_t bits = 0;
        std::memcpy(&bits, &value, sizeof bits);
        sum += bits * (2 * place++ + 1);
    }
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) std::printf("steps %ld checksum %016" PRIx64 "\n", step, sum);
}
