#pragma once

#include <string>

#include "pmi/outside.hpp"

namespace ductile::agent {

struct LocalJob;

/// Takes to the coordinator what a job's ranks ask of the rest of the pool.
class PoolRequests final : public pmi::Outside {
public:
    explicit PoolRequests(LocalJob& job) : job_(job) {}

    void spawn(const pmi::Spawn& spawn, Done done) override;
    void publish(const std::string& name, const std::string& port, Done done) override;
    void unpublish(const std::string& name, Done done) override;
    void look_up(const std::string& name, Done done) override;
    void leave_parent() override;
    void trade(const std::string& given, const std::string& value, const std::string& wanted, Duration patience,
               Done done) override;
    void meet(const std::vector<Participant>& participants, bool disconnects, const std::string& data,
              Done done) override;

private:
    template <class Question>
    void ask(Question question, Done done);

    LocalJob& job_;
};

}  // namespace ductile::agent
