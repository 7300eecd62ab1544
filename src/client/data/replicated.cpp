#include "client/data/layouts.hpp"

namespace ductile::client {
namespace {

class Replicated final : public Object {
public:
    using Object::Object;

    void check(Place /*place*/) override {
        if (is_list()) data().expect(data().size(), shape().item_bytes);
    }

    Footprint survey(MoveGroup& crew) override {
        bytes_ = shape().item_bytes;
        if (is_list()) {
            bytes_ = data().size();
            crew.broadcast(std::as_writable_bytes(std::span(&bytes_, 1)));
        }
        const int64_t growth = bytes_ - data().size();
        return {growth, growth > 0 ? bytes_ : 0};
    }

    void transfer(const MoveGroup& crew) override {
        data().resize(bytes_);
        crew.broadcast({data().data(), static_cast<size_t>(bytes_)});
    }

private:
    bool is_list() const { return shape().layout == Layout::replicated_list; }

    int64_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<Object> make_replicated(ArrayShape shape) { return std::make_unique<Replicated>(std::move(shape)); }

}  // namespace ductile::client
