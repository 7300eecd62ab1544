// The MPI program that `ductile doctor` runs. Rank 0 reports in lines of "KEY VALUE".
//
//     ductile-probe renew RESIZES SMALL LARGE SECONDS   goes back and forth between two sizes, starting at LARGE
//     ductile-probe stale KIND SMALL LARGE SECONDS      uses a communicator, datatype or op after its epoch
//     ductile-probe spawn parent SMALL LARGE SECONDS    spawns a child, which connects to it once more by name
//     ductile-probe couple JOB SMALL LARGE SECONDS      swaps a number with that job, which is of the same size
//
// SECONDS is how long it waits for each resize.

#include <dirent.h>
#include <ductile/ductile.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace {

constexpr int64_t item_count = 100'003;

struct Plan {
    std::string small;
    std::string large;
    double patience = 0;
};

int world_rank() {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

int world_size() {
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}

template <class T>
void report(const char* key, const T& value) {
    if (world_rank() == 0) std::cout << key << ' ' << value << '\n' << std::flush;
}

void require(bool holds, const char* otherwise) {
    if (!holds) ductile_abort(otherwise);
}

std::string library_name() {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    const std::string all = text.data();
    return all.substr(0, all.find_first_of(",\n"));
}

int count_hosts() {
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    int rank = 0;
    MPI_Comm_rank(host, &rank);
    MPI_Comm_free(&host);
    int leaders = rank == 0 ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &leaders, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return leaders;
}

void report_resources() {
    DIR* folder = ::opendir("/proc/self/fd");
    require(folder != nullptr, "cannot list /proc/self/fd");
    int descriptors = 0;
    while (::readdir(folder) != nullptr) ++descriptors;  // NOLINT(concurrency-mt-unsafe): the stream is ours alone
    ::closedir(folder);
    report("descriptors", descriptors);

    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word;) {
        if (word == "RssAnon:" && status >> word) report("memory_kib", word);
    }
    std::ifstream maps("/proc/self/maps");
    std::set<std::string> files;
    for (std::string word; maps >> word;) {
        if (word.starts_with("/dev/shm/") && files.insert(word).second) report("file", word);
    }
}

/// Item i holds (i + 1) * (epoch + 1). This checks each, and through MPI that all are there.
void advance_and_check(const ductile_block& block) {
    int64_t sum = 0;
    int64_t number = block.first;
    for (int64_t& item : std::span(static_cast<int64_t*>(block.data), static_cast<size_t>(block.count))) {
        item += ++number;
        require(item == number * (ductile_epoch() + 1), "found wrong data after a resize");
        sum += item;
    }
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    require(sum == item_count * (item_count + 1) / 2 * (ductile_epoch() + 1), "got a wrong sum from MPI_Allreduce");
}

const std::string& size_in(int epoch, const Plan& plan) { return epoch % 2 == 0 ? plan.large : plan.small; }

void wait_for_resize(const Plan& plan) {
    if (world_rank() == 0) ductile_request_size(nullptr, size_in(ductile_epoch() + 1, plan).c_str());
    const double deadline = ductile_time() + plan.patience;
    while (ductile_should_resize() == 0) {
        require(ductile_time() < deadline, "asked for another size, and did not get it in time");
        ::usleep(2000);
    }
}

void renew(int resizes, const Plan& plan) {
    ductile_block block{};
    ductile_track_block("items", &block, item_count, sizeof(int64_t));
    double stopped_at = 0;
    for (int epochs_seen = 0; ductile_next_epoch() == 1; ++epochs_seen) {
        if (epochs_seen > 0) report("pause", ductile_time() - stopped_at);
        require(world_rank() != 0 || epochs_seen == ductile_epoch(), "lost its untracked memory in a resize");
        require(std::to_string(world_size()) == size_in(ductile_epoch(), plan), "has a world of the wrong size");
        advance_and_check(block);
        report("library", library_name());
        report("hosts", count_hosts());
        if (ductile_epoch() % 2 == 0) report_resources();
        if (ductile_epoch() == resizes) {
            report("finished", resizes);
        } else {
            wait_for_resize(plan);
        }
        stopped_at = ductile_time();
    }
    ductile_untrack("items");
    std::free(block.data);  // NOLINT(cppcoreguidelines-no-malloc): the C API's blocks are from malloc
}

struct Handles {
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Datatype type = MPI_INT;
    MPI_Op op = MPI_SUM;
};

Handles make_handle(const std::string& kind) {
    Handles handles;
    if (kind == "communicator") MPI_Comm_dup(MPI_COMM_WORLD, &handles.comm);
    if (kind == "datatype") {
        MPI_Type_contiguous(1, MPI_INT, &handles.type);
        MPI_Type_commit(&handles.type);
    }
    if (kind == "op") MPI_Op_create([](void*, void*, int*, MPI_Datatype*) {}, 1, &handles.op);
    return handles;
}

void use_stale_handle(const std::string& kind, const Plan& plan) {
    Handles old;
    while (ductile_next_epoch() == 1) {
        // Without a guard, the second of these takes the first one's number or address.
        const Handles fresh = make_handle(kind);
        if (ductile_epoch() == 0) {
            old = fresh;
            wait_for_resize(plan);
            continue;
        }
        report("using", kind);
        int value = 1;
        if (kind == "op") {
            MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, old.op, MPI_COMM_WORLD);
        } else {
            MPI_Bcast(&value, 1, old.type, 0, old.comm);
        }
        report("unnoticed", kind);
    }
}

void spawn_and_connect(char** argv) {
    while (ductile_next_epoch() == 1) {
        std::array<char, MPI_MAX_PORT_NAME> port{};
        MPI_Comm family = MPI_COMM_NULL;
        MPI_Comm connection = MPI_COMM_NULL;
        MPI_Comm_get_parent(&family);
        const bool is_child = family != MPI_COMM_NULL;
        if (is_child) {
            MPI_Lookup_name("probe", MPI_INFO_NULL, port.data());
            MPI_Comm_connect(port.data(), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &connection);
        } else {
            if (world_rank() == 0) {
                MPI_Open_port(MPI_INFO_NULL, port.data());
                MPI_Publish_name("probe", MPI_INFO_NULL, port.data());
            }
            MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &family, MPI_ERRCODES_IGNORE);
            MPI_Comm_accept(port.data(), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &connection);
        }
        MPI_Barrier(connection);
        MPI_Comm_disconnect(&connection);
        MPI_Comm_disconnect(&family);
        if (!is_child) report("finished", "spawn");
    }
}

void couple_with(const std::string& job) {
    while (ductile_next_epoch() == 1) {
        MPI_Comm peer = MPI_COMM_NULL;
        ductile_couple(job.c_str(), &peer);
        const int one = 1;
        int its_size = 0;
        MPI_Allreduce(&one, &its_size, 1, MPI_INT, MPI_SUM, peer);
        ductile_uncouple(job.c_str());
        require(its_size == world_size(), "got a wrong sum from the other job");
        report("finished", "couple");
    }
}

}  // namespace

int main(int argc, char** argv) {
    const std::vector<std::string> words(argv + 1, argv + argc);
    // Without arguments it is a trial of the network for `--mode restart`, and ends in ductile_init. It must then use
    // the interfaces that a program without libductile would.
    if (words.empty()) ::setenv("DUCTILE_AS_PLAIN_PROGRAM", "1", 1);  // NOLINT(concurrency-mt-unsafe): no thread yet
    ductile_init(MPI_THREAD_SINGLE);
    if (words.size() != 5) {
        std::cerr << "this program is a part of `ductile doctor`; run that\n";
        return 2;
    }
    const Plan plan{words[2], words[3], std::strtod(words[4].c_str(), nullptr)};
    if (words[0] == "spawn") {
        spawn_and_connect(argv);
    } else if (words[0] == "couple") {
        couple_with(words[1]);
    } else if (words[0] == "stale") {
        use_stale_handle(words[1], plan);
    } else {
        renew(static_cast<int>(std::strtol(words[1].c_str(), nullptr, 10)), plan);
    }
    ductile_finalize();
    return 0;
}
