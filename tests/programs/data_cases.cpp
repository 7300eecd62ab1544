// The corners of tracking, and the mistakes that programs make.
//
//   data_cases CASE SCRIPT...

#include <sys/resource.h>

#include <ductile/ductile.hpp>
#include <fstream>

#include "resize_script.h"

namespace {

int world_rank() {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

/// Prints the error that the call must end in.
template <class Call>
void refuse(Call call) {
    try {
        call();
        CHECK(!"the call is refused");
    } catch (const ductile::Exception& error) {
        CHECK(error.code() == DUCTILE_ERR_USAGE);
        printf("refused: %s\n", error.what());
    }
}

struct Cases {
    ductile::Job job;
    std::vector<int> u;
    std::vector<int> v;
    int value = 0;
    ductile_block bytes{};

    void fill_or_check(std::vector<int>& items) const {
        const int64_t first = job.block_of("u").first;
        for (int64_t i = 0; i < std::ssize(items); ++i) {
            if (job.is_fresh()) items[i] = static_cast<int>(first + i);
            CHECK(items[i] == first + i);
        }
    }

    /// The newcomers of epoch 1 do not track until epoch 2, and all then use another vector.
    void held() {
        if (job.epoch() == 1 && job.previous_rank() == MPI_UNDEFINED) return;
        std::vector<int>& items = job.epoch() < 2 ? u : v;
        job.track_block("u", items, 100);
        job.track_replicated("value", value);
        fill_or_check(items);
        if (job.is_fresh()) value = 7;
        CHECK(value == 7 && !items.empty() && (job.epoch() < 2 || u.empty()));
    }

    /// All ranks start with "early"; the first ones give it up before any other comes.
    void retired() {
        job.untrack("early");
        job.track_block("u", u, 100);
        fill_or_check(u);
    }

    /// One mark every 16 MiB and one at the end, so that few pages are touched before the move.
    void huge() {
        const int64_t total = (int64_t{1} << 31) + 1001;
        ductile_track_block("bytes", &bytes, total, 1);
        const auto visit = [this](int64_t item) {
            if (item < bytes.first || item >= bytes.first + bytes.count) return;
            unsigned char& mark = static_cast<unsigned char*>(bytes.data)[item - bytes.first];
            if (job.is_fresh()) mark = item % 251 + 1;
            CHECK(mark == item % 251 + 1);
        };
        for (int64_t item = 0; item < total; item += 16 << 20) visit(item);
        visit(total - 1);
        CHECK(job.rank_of("bytes", total - 1) == (job.epoch() == 1 ? 1 : 0));
    }

    /// Leaves rank 0 room for 100 MiB more, where it has half of 400 MiB.
    void cramp() {
        ductile_track_block("bytes", &bytes, 400 << 20, 1);
        long pages = 0;
        std::ifstream("/proc/self/statm") >> pages;
        const rlimit limit{static_cast<rlim_t>(pages * sysconf(_SC_PAGESIZE) + (100 << 20)), RLIM_INFINITY};
        if (job.is_fresh() && world_rank() == 0) setrlimit(RLIMIT_AS, &limit);
    }

    /// Each of two ranks has 200 MiB, and all go to the rank `to` or the last.
    void lopsided(int to) {
        value = to;
        if (job.is_fresh()) {
            list = {calloc(200, 1 << 20), 200};  // NOLINT(cppcoreguidelines-no-malloc): the C API asks for it
        }
        const ductile_owner owner = [](void* rank, const void*, int size) {
            return std::min(*static_cast<int*>(rank), size - 1);
        };
        ductile_track_items("list", &list, 1 << 20, owner, &value);
    }

    /// Each of two ranks has that many MiB in parcels, beside an array of 20 MiB and what `main` has allocated.
    void parcels(int mebibytes) {
        ductile_track_block("bytes", &bytes, 40 << 20, 1);
        if (job.is_fresh()) texts.assign(mebibytes, std::string(1 << 20, 'x'));
        const auto pack = [this](ductile::Packer& packer) {
            for (; packer.new_rank() != 0 && !texts.empty(); texts.pop_back()) {
                packer.send(0, texts.back().data(), texts.back().size());
            }
        };
        job.track_packed("texts", pack, [this](std::string_view parcel) { texts.emplace_back(parcel); });
        CHECK(std::ssize(texts) == (job.is_fresh() ? mebibytes : 2 * mebibytes));
    }

    void refusals() {
        job.track_block("u", u, 10);
        refuse([&] { job.track_block("u", u, 11); });
        refuse([&] { job.track_block("again", u, 10); });
        refuse([&] { job.track_block("", v, 10); });
        refuse([&] { job.track_block("v", v, -1); });
        refuse([&] { job.track_block("v", v, INT64_MAX); });
        refuse([&] { job.track_block("v", v, 10, 0); });
        refuse([&] { job.track_block_on("v", v, "u"); });
        refuse([&] { job.track_grid("v", v, {4, {1, 1, 1}, {}, {}, 0}); });
        refuse([&] { job.track_grid("v", v, {2, {5, 5}, {}, {2, 2}, 0}); });
        refuse([&] { job.track_matrix("v", v, {{5, 5}, {0, 1}, {}}); });
        refuse([&] { job.track_chosen_partition("p", 10, [](int, int) { return 11; }); });
        refuse([&] { job.untrack("w"); });
        refuse([&] { job.block_of("u", 2); });
        refuse([&] { job.grid_of("u"); });
        refuse([&] { job.rank_of("u", 10); });
        refuse([&] { job.declare_constant("u"); });
        job.track_weighted_partition("p", 10, [](int64_t item) { return item == 9 ? -1.0 : 1.0; });
        job.track_block_on("v", v, "p");
        refuse([&] { job.untrack("p"); });
        refuse([&] { job.rebalance(); });
        job.untrack("v");
        job.untrack("p");
        job.track_items("v", v, [](int, int size) { return size; });
        refuse([&] { job.rebalance(); });
        job.track_items("v", v, [rank = world_rank()](int, int) { return rank == 0 ? 0 : throw 1; });
        refuse([&] { job.rebalance(); });
        CHECK(u.size() == 5 && v.size() == 5);
    }

    void make_mistake(std::string_view mistake) {
        const bool is_culprit = world_rank() == 1;
        job.track_block("u", u, mistake == "size" && is_culprit ? 101 : 100);
        if (mistake == "name") job.track_replicated(is_culprit ? "Step" : "step", value);
        if (mistake == "length" && is_culprit) u.pop_back();
        if (mistake == "boundary") job.track_chosen_partition("p", 10, [=](int, int) { return is_culprit ? 4 : 5; });
        if (mistake == "owner") job.track_items("v", v = {1}, [=](int, int) { return is_culprit ? 7 : 0; });
        if (mistake == "pointer") ductile_track_block("bytes", &bytes, 100, 1);
        if (mistake == "pointer" && is_culprit) ductile_free(std::exchange(bytes.data, nullptr));
    }

    void run_epoch(std::string_view name) {
        if (name == "held") return held();
        if (name == "retired") return retired();
        if (name == "huge") return huge();
        if (name == "refusals") return refusals();
        if (name.starts_with("to_")) return lopsided(name.back() - '0');
        if (name == "many_parcels") return parcels(130);
        if (name == "few_parcels") return parcels(10);
        if (name == "cramped") return cramp();
        make_mistake(name);
    }

    ductile_list list{};
    std::vector<std::string> texts;
};

}  // namespace

int main(int argc, char** argv) {
    const std::string_view name = argv[1];
    Cases cases;
    if (name == "retired") cases.job.track_block("early", cases.v, 5);
    if (name == "newcomer" && std::ifstream("started")) cases.job.track_block("u", cases.u, 99);
    if (name == "few_parcels") cases.v.reserve(40 << 20);
    while (cases.job.next_epoch()) {
        if (name == "newcomer") std::ofstream("started").flush();
        cases.run_epoch(name);
        end_epoch(argc - 2, argv + 2);
        if (name == "afterwards" && world_rank() == 1) cases.u.pop_back();
    }
    ductile_free(cases.bytes.data);
    ductile_free(cases.list.data);
}
