#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "jobfile/description.hpp"

namespace ductile::jobfile {

inline Description read(const std::string& text, std::string_view name = "job") {
    return read_description(text, name, {"/here", "/home/me", "/tmp", "me", "us"});
}

inline std::string refusal(const std::string& text) {
    try {
        read(text);
    } catch (const InputError& error) {
        return error.what();
    }
    return "it was accepted";
}

/// The options of the job and then of each program, each sorted: "--cpus=4 : -n=2".
inline std::string options_of(const Description& job) {
    const auto show = [](const Settings& settings) {
        std::vector<std::string> words;
        for (const Setting& setting : settings)
            words.push_back(setting.option + (setting.value.empty() ? "" : "=") + setting.value);
        std::ranges::sort(words);
        return join(words, " ");
    };
    std::string text = show(job.settings);
    for (const Program& program : job.programs) text += " : " + show(program.settings);
    return std::string(trim(text));
}

inline std::string repeated(const std::string& text, size_t times) {
    std::string all;
    for (; times > 0; --times) all += text;
    return all;
}

using Words = std::vector<std::string>;

}  // namespace ductile::jobfile

#define EXPECT_REFUSED(text, cause) EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, refusal(text))
