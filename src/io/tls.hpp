#pragma once

#include <memory>
#include <string>

#include "io/stream.hpp"

namespace ductile::io {

/// TLS 1.3 in which both sides prove that they have the pool's key. No certificate is sent or accepted.
class Tls {
public:
    enum class Side { client, server };

    /// `key` as `generate_key` makes it.
    Tls(Side side, const std::string& key);

    /// The stream may outlive this.
    std::unique_ptr<Stream> secure(Descriptor socket, std::string peer) const;

    struct Context;

private:
    std::shared_ptr<Context> context_;
};

}  // namespace ductile::io
