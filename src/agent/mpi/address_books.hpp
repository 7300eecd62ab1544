#pragma once

#include <memory>

#include "agent/mpi/address_book.hpp"

namespace ductile::agent {

/// The address books of one job on this node. One outlasts its world until the next is opened, since PMI lets a rank
/// exit while another has yet to read what it has put.
class AddressBooks {
public:
    explicit AddressBooks(AddressBook::Surroundings surroundings) : around_(std::move(surroundings)) {}

    /// The caller closes it.
    std::shared_ptr<AddressBook> open(const std::string& world, std::vector<NodeId> nodes,
                                      AddressBook::OnFailure on_failure);
    /// False unless it is a message about addresses, or the end of a book's fence.
    bool handle(const Packet& packet);

private:
    AddressBook::Surroundings around_;
    std::map<std::string, std::shared_ptr<AddressBook>> books_;
};

}  // namespace ductile::agent
