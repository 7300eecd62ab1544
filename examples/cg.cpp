// cg ROWS SOLVES: conjugate gradients on a sparse matrix in CSR form, for one right-hand side after another. A file
// called STOP ends it early. It can resize between any two iterations.
//
// The rows differ in length, so they are split by their number of entries, and the vectors follow the same partition.

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ductile/ductile.hpp>
#include <numeric>
#include <vector>

namespace {

using Vector = std::vector<double>;

constexpr int64_t max_reach = 12;
constexpr double tolerance = 1e-10;

struct Entry {
    int64_t column;
    double value;
};

// All that crosses from one epoch to the next.
struct State {
    std::vector<Entry> entries;
    std::vector<int64_t> offsets;
    Vector x, r, p;
    struct {
        long solves = 0;
        double residual = 0;  // Squared.
        double worst_error = 0;
        bool is_done = false;
    } progress;
};

double dot(const Vector& a, const Vector& b) {
    double sum = std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

// Lives for one epoch.
class Solver {
public:
    Solver(const ductile::Job& job, State& state, int64_t rows)
        : state_(state), mine_(job.block_of("rows")), whole_(rows) {
        int size = 0;
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        for (int rank = 0; rank < size; ++rank) {
            const ductile::Range theirs = job.block_of("rows", rank);
            firsts_.push_back(static_cast<int>(theirs.first));
            counts_.push_back(static_cast<int>(theirs.count));
        }
    }

    // Symmetric and diagonally dominant, with a band that widens towards the end.
    void assemble() {
        const auto rows = static_cast<int64_t>(whole_.size());
        for (int64_t i = 0; i < mine_.count; ++i) {
            const int64_t row = mine_.first + i;
            double diagonal = 0.05;
            for (int64_t column = std::max<int64_t>(row - max_reach, 0); column < std::min(row + max_reach + 1, rows);
                 ++column) {
                if (column == row || std::abs(column - row) > 1 + std::min(row, column) * max_reach / rows) continue;
                state_.entries.push_back({column, -1});
                diagonal += 1;
            }
            state_.entries.push_back({row, diagonal});
            state_.offsets[i + 1] = static_cast<int64_t>(state_.entries.size());
        }
    }

    void begin_solve() {
        state_.p = state_.r = multiply(solution());
        state_.x.assign(mine_.count, 0);
        state_.progress.residual = dot(state_.r, state_.r);
    }

    // True when it has converged.
    bool iterate() {
        const Vector q = multiply(state_.p);
        const double old_residual = state_.progress.residual;
        const double alpha = old_residual / dot(state_.p, q);
        for (int64_t i = 0; i < mine_.count; ++i) {
            state_.x[i] += alpha * state_.p[i];
            state_.r[i] -= alpha * q[i];
        }
        const double residual = state_.progress.residual = dot(state_.r, state_.r);
        for (int64_t i = 0; i < mine_.count; ++i) state_.p[i] = state_.r[i] + residual / old_residual * state_.p[i];
        return !(residual > tolerance * tolerance);
    }

    void end_solve(long last_solve) {
        Vector error = solution();
        for (int64_t i = 0; i < mine_.count; ++i) error[i] -= state_.x[i];
        auto& progress = state_.progress;
        progress.worst_error = std::max(std::sqrt(dot(error, error)), progress.worst_error);
        progress.is_done = ++progress.solves >= last_solve || access("STOP", F_OK) == 0;
        MPI_Bcast(&progress.is_done, 1, MPI_C_BOOL, 0, MPI_COMM_WORLD);
    }

private:
    // The right-hand side is made from it, so that the answer can be checked.
    Vector solution() const {
        Vector x(mine_.count);
        for (int64_t i = 0; i < mine_.count; ++i) x[i] = 2 + std::sin(mine_.first + i + state_.progress.solves);
        return x;
    }

    // For brevity every rank gets the whole vector.
    Vector multiply(const Vector& own) {
        MPI_Allgatherv(own.data(), static_cast<int>(own.size()), MPI_DOUBLE, whole_.data(), counts_.data(),
                       firsts_.data(), MPI_DOUBLE, MPI_COMM_WORLD);
        Vector product(mine_.count);
        for (int64_t i = 0; i < mine_.count; ++i) {
            for (int64_t k = state_.offsets[i]; k < state_.offsets[i + 1]; ++k) {
                product[i] += state_.entries[k].value * whole_[state_.entries[k].column];
            }
        }
        return product;
    }

    State& state_;
    ductile::Range mine_;
    Vector whole_;
    std::vector<int> firsts_, counts_;
};

}  // namespace

int main(int argc, char** argv) {
    const int rows = argc == 3 ? std::atoi(argv[1]) : 0;
    const long solves = argc == 3 ? std::atol(argv[2]) : 0;
    if (rows < 1 || solves < 1) {
        std::fputs("usage: cg ROWS SOLVES\n", stderr);
        return 2;
    }
    ductile::Job job;
    State state;
    job.track_weighted_partition("rows", rows, [&](int64_t row) {
        const int64_t i = row - job.block_of("rows").first;
        return static_cast<double>(state.offsets[i + 1] - state.offsets[i]);
    });
    job.track_ragged("matrix", state.entries, state.offsets, "rows");
    job.track_block_on("x", state.x, "rows");
    job.track_block_on("r", state.r, "rows");
    job.track_block_on("p", state.p, "rows");
    job.track_replicated("progress", state.progress);

    while (job.next_epoch()) {
        if (job.is_fresh()) {
            Solver(job, state, rows).assemble();
            job.rebalance();  // Only now do the rows have their weights.
            Solver(job, state, rows).begin_solve();
        }
        Solver solver(job, state, rows);
        while (!state.progress.is_done && !job.should_resize()) {
            if (!solver.iterate()) continue;
            solver.end_solve(solves);
            solver.begin_solve();
        }
    }
    if (job.has_left()) return 0;
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) std::printf("solves %ld error %.1e\n", state.progress.solves, state.progress.worst_error);
}
