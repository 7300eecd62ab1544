#pragma once

#include <map>
#include <string>
#include <vector>

namespace ductile {

/// Settings of the MPI library for an epoch: portable names such as `transport`, and raw MCA, CVAR, UCX or libfabric
/// variables. libductile turns the portable ones into variables of its MPI.
using Tuning = std::map<std::string, std::string>;

/// The values to try for one setting. An empty one stands for the library's default.
struct TuningChoice {
    std::string key;
    std::vector<std::string> values;
};

/// Reads KEY=VALUE words. A key that comes again gives further values, which only `alternatives` allows.
/// Throws InputError.
std::vector<TuningChoice> parse_tuning(const std::vector<std::string>& words, bool alternatives);
/// What `tune --auto` tries when it is given nothing.
std::vector<TuningChoice> default_tuning_choices();

void set_tuning(Tuning& tuning, const std::string& key, const std::string& value);
/// "eager_limit=65536 transport=tcp", or "the library's defaults".
std::string describe_tuning(const Tuning& tuning);

}  // namespace ductile
