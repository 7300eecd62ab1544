#include "coordinator/entrance.hpp"

#include "io/descriptors.hpp"
#include "io/sockets.hpp"

namespace ductile::coordinator {

Entrance::Entrance(io::EventLoop& loop, io::PoolFolder folder, std::string listen, io::Listener::Handlers handlers)
    : loop_(loop),
      folder_(std::move(folder)),
      lock_(folder_.lock()),
      listen_(std::move(listen)),
      handlers_(std::move(handlers)) {
    folder_.withdraw();  // What a coordinator that was killed has left.
    local_.emplace(loop_, io::listen_unix(folder_.socket_path()), std::nullopt, handlers_);
    folder_.publish({});
}

Entrance::~Entrance() { close(); }

const io::Contact& Entrance::open_port() {
    if (remote_) return remote_contact_;
    Descriptor socket = io::listen_tcp(listen_);
    remote_contact_ = {.addresses = io::addresses_of(socket.get()), .key = io::generate_key()};
    io::replace_file(folder_.key_path(), remote_contact_.key + "\n");
    folder_.publish(remote_contact_.addresses);
    remote_.emplace(loop_, std::move(socket), io::Tls(io::Tls::Side::server, remote_contact_.key), handlers_);
    return remote_contact_;
}

void Entrance::close() {
    folder_.withdraw();
    local_.reset();
    remote_.reset();
}

}  // namespace ductile::coordinator
