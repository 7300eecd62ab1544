#pragma once

#include <string>
#include <string_view>

#include "jobfile/description.hpp"

namespace ductile::jobfile {

/// The namespace of what JSDL cannot say.
constexpr std::string_view extension_namespace = "urn:ductile:jsdl:1";

/// Takes elements in any order, and needs no valid document. Throws InputError.
Description read_jsdl(std::string_view text, const Surroundings& surroundings);

/// A valid document that reads back to the same job. The settings' values must be ones that their options take.
/// Throws InputError for text that XML cannot hold.
std::string write_jsdl(const Description& job);

}  // namespace ductile::jobfile
