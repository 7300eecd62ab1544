#include "agent/job/pool_requests.hpp"

#include "agent/job/local_job.hpp"
#include "agent/mpi/spawn_keys.hpp"
#include "base/error.hpp"

namespace ductile::agent {

template <class Question>
void PoolRequests::ask(Question question, Done done) {
    question.job = job_.id;
    question.call = job_.node.expect_answer([done = std::move(done)](const CallAnswered& answer) {
        Answer passed{.succeeded = answer.succeeded, .text = answer.text};
        for (const Seat& seat : answer.seats) {
            passed.started.resize(static_cast<size_t>(seat.group) + 1);
            ++passed.started.back();
        }
        done(passed);
    });
    job_.send(question);
}

void PoolRequests::spawn(const pmi::Spawn& spawn, Done done) {
    SpawnRequested request;
    try {
        request = read_spawn_keys(spawn, job_.spec.groups.at(spawn.group));
    } catch (const Error& error) {
        request.error = error.what();
    }
    ask(std::move(request), std::move(done));
}

void PoolRequests::publish(const std::string& name, const std::string& port, Done done) {
    ask(NamePublished{.name = name, .port = port}, std::move(done));
}

void PoolRequests::unpublish(const std::string& name, Done done) { ask(NameWithdrawn{.name = name}, std::move(done)); }

void PoolRequests::look_up(const std::string& name, Done done) {
    const std::string variable = "DUCTILE_LOOKUP_TIMEOUT";
    const std::string setting = to_variables(job_.spec.environment)[variable];
    NameSought question{.name = name};
    try {
        if (!setting.empty()) question.patience = setting == "0" ? Duration::zero() : parse_duration(setting);
    } catch (const InputError& error) {
        job_.warn(variable, variable + " is ignored: " + error.what());
    }
    ask(std::move(question), std::move(done));
}

void PoolRequests::leave_parent() { job_.send(ParentLeft{.job = job_.id}); }

void PoolRequests::trade(const std::string& given, const std::string& value, const std::string& wanted,
                         Duration patience, Done done) {
    ask(Trade{.given = given, .value = value, .wanted = wanted, .patience = patience}, std::move(done));
}

void PoolRequests::meet(const std::vector<Participant>& participants, bool disconnects, const std::string& data,
                        Done done) {
    Meeting meeting{.disconnects = disconnects, .data = data};
    for (const Participant& one : participants) meeting.participants.push_back({job_of_world(one.world), one.rank});
    ask(std::move(meeting), std::move(done));
}

}  // namespace ductile::agent
