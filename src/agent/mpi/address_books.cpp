#include "agent/mpi/address_books.hpp"

#include <algorithm>

namespace ductile::agent {

std::shared_ptr<AddressBook> AddressBooks::open(const std::string& world, std::vector<NodeId> nodes,
                                                AddressBook::OnFailure on_failure) {
    std::erase_if(books_, [](const auto& book) { return book.second->is_closed(); });
    return books_[world] = std::make_shared<AddressBook>(around_, world, std::move(nodes), std::move(on_failure));
}

bool AddressBooks::handle(const Packet& packet) {
    if (!books_.empty() && packet.is<FenceData>()) {
        const FenceData fence = packet.as<FenceData>().value();
        return std::ranges::any_of(books_, [&fence](const auto& book) { return book.second->finish_fence(fence); });
    }
    if (const auto wanted = packet.as<AddressesWanted>(); wanted && !books_.contains(wanted->world)) {
        around_.tell(wanted->asker, AddressesGone{around_.job, wanted->world, around_.self});
    }
    return packet.dispatch<AddressesWanted, AddressesGiven, AddressesGone, AddressesCollected>(
        [this](const auto& message) {
            if (const auto book = books_.find(message.world); book != books_.end()) book->second->handle(message);
        });
}

}  // namespace ductile::agent
