// Stands in for libFuzzer: gives a target the files of a folder, and then the same changes to them in every run.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "target.hpp"

namespace {

constexpr unsigned rounds = 1500;

std::vector<std::string> read_inputs(const char* folder) {
    std::vector<std::string> inputs;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
        std::ostringstream text;
        text << std::ifstream(entry.path(), std::ios::binary).rdbuf();
        inputs.push_back(text.str());
    }
    std::ranges::sort(inputs);
    return inputs;
}

std::string changed(const std::vector<std::string>& inputs, std::mt19937& random) {
    std::string text = inputs[random() % inputs.size()];
    for (size_t edits = 1 + random() % 3; edits > 0; --edits) {
        const std::string& other = inputs[random() % inputs.size()];
        const size_t place = random() % (text.size() + 1);
        const size_t kind = random() % 4;
        const size_t length = 1 + random() % 24;
        if (kind == 0) text.erase(place, length);
        if (kind == 1) text.insert(place, other.substr(random() % (other.size() + 1), length));
        if (kind == 2) text.replace(place, 1, 1, static_cast<char>(random()));
        if (kind == 3) text.insert(place, 1, static_cast<char>(random()));
    }
    return text;
}

void run(const std::string& input) {
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()), input.size());
}

}  // namespace

int main(int argc, char** argv) {
    ductile::fuzz::require(argc == 2, "the only argument is a folder of inputs");
    const std::vector<std::string> inputs = read_inputs(argv[1]);
    ductile::fuzz::require(!inputs.empty(), "the folder has inputs");
    std::ranges::for_each(inputs, run);
    for (unsigned seed = 0; seed < rounds; ++seed) {
        std::mt19937 random(seed);
        run(changed(inputs, random));
    }
}
