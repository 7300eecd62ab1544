#include "jobfile/jsdl.hpp"

#include "job_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace ductile;
    fuzz::check_job_file([&] { return jobfile::read_jsdl(fuzz::as_text(data, size), fuzz::surroundings); });
    return 0;
}
