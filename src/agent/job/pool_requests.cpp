#include "agent/job/pool_requests.hpp"

#include "agent/job/local_job.hpp"
#include "agent/mpi/spawn_keys.hpp"
#include "base/error.hpp"

namespace ductile::agent {
namespace {

class PoolRequests final : public pmi::Outside {
public:
    explicit PoolRequests(LocalJob& job) : job_(job) {}

    void spawn(const pmi::Spawn& spawn, Done done) override {
        SpawnRequested request;
        try {
            request = read_spawn_keys(spawn, job_.spec.groups.at(spawn.group));
        } catch (const Error& error) {
            request.error = error.what();
        }
        ask(std::move(request), std::move(done));
    }

    void publish(const std::string& name, const std::string& port, Done done) override {
        ask(NamePublished{.name = name, .port = port}, std::move(done));
    }

    void unpublish(const std::string& name, Done done) override { ask(NamePublished{.name = name}, std::move(done)); }

    void look_up(const std::string& name, Done done) override {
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

    void leave_parent() override { job_.send(ParentLeft{.job = job_.id}); }

    void trade(const std::string& given, const std::string& value, const std::string& wanted, Duration patience,
               Done done) override {
        ask(Trade{.given = given, .value = value, .wanted = wanted, .patience = patience}, std::move(done));
    }

    void meet(const std::vector<Participant>& participants, bool disconnects, const std::string& data,
              Done done) override {
        Meeting meeting{.disconnects = disconnects, .data = data};
        for (const Participant& one : participants) meeting.participants.push_back({job_of_world(one.world), one.rank});
        ask(std::move(meeting), std::move(done));
    }

private:
    template <class Question>
    void ask(Question question, Done done) {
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

    LocalJob& job_;
};

}  // namespace

std::shared_ptr<pmi::Outside> make_pool_requests(LocalJob& job) { return std::make_shared<PoolRequests>(job); }

}  // namespace ductile::agent
