// 2-D heat diffusion. Its arguments are the size of the plate and the number of steps.

#include <ductile/ductile.hpp>

#include "plate.hpp"

int main(int argc, char** argv) {
    const Problem problem = parse_problem(argc, argv);
    ductile::Job job;
    std::vector<double> u;
    long step = 0;
    job.track_block("u", u, problem.size, problem.size);
    job.track_replicated("step", step);

    while (job.next_epoch()) {
        Plate plate(problem, u);
        if (job.is_fresh()) plate.initialise(u);
        for (; !plate.is_done(step) && !job.should_resize(); ++step) plate.advance(u);
    }
    if (!job.has_left()) report(u, step);
}
