#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "io/command.hpp"

namespace ductile::io {

/// Only a failing test waits this long.
constexpr Duration patience = std::chrono::seconds(60);

inline CommandResult run_shell(const std::string& script, ChildSpec child = {}) {
    child.command = {"/bin/sh", "-c", script};
    return run_command({.child = std::move(child), .timeout = patience});
}

struct Scratch {
    std::string path = testing::TempDir() + "ductile-io-XXXXXX";

    Scratch() { EXPECT_NE(mkdtemp(path.data()), nullptr); }
    ~Scratch() { run_command({.child = {.command = {"rm", "-rf", path}}, .timeout = patience}); }
};

/// The text of the exception that `action` throws.
template <class Expected = Error, class Action>
std::string error_of(Action action) {
    try {
        action();
    } catch (const Expected& error) {
        return error.what();
    }
    return "nothing was thrown";
}

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

}  // namespace ductile::io
