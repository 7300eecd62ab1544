#include "job_file.hpp"
#include "jobfile/rsl_reader.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace ductile;
    const auto dialect = size % 2 == 0 ? jobfile::Dialect::globus : jobfile::Dialect::arc;
    fuzz::check_job_file([&] { return jobfile::read_rsl(fuzz::as_text(data, size), dialect, fuzz::surroundings); });
    return 0;
}
