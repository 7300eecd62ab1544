#include "agent/snapshots/piece_transfer.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <list>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/posix.hpp"
#include "io/dial.hpp"
#include "io/listener.hpp"
#include "io/sockets.hpp"
#include "snapshot/store.hpp"

namespace ductile::agent {
namespace {

constexpr int64_t chunk_bytes = 1 << 18;
/// Chunks that are asked for ahead: enough for a round trip, and a bound on what the server queues.
constexpr int64_t chunks_ahead = 16;
/// Between two looks at the node's memory, which other downloads take from too.
constexpr int64_t stride = 16 * chunk_bytes;
/// After which a server takes a client for gone.
constexpr Duration idle_time = std::chrono::minutes(1);

struct ReadChunk {
    JobId job = 0;
    PieceId piece;
    int64_t offset = 0;
    DUCTILE_RECORD("read_chunk", job, piece, offset)
};

struct Chunk {
    int64_t piece_bytes = 0;
    uint32_t piece_checksum = 0;
    std::string data;
    std::string error;
    DUCTILE_RECORD("chunk", piece_bytes, piece_checksum, data, error)
};

Chunk chunk_for(const PieceCache& cache, const Packet& packet) {
    try {
        const auto request = packet.as<ReadChunk>();
        if (!request) throw Error("it does not know the message \"" + packet.kind() + "\"");
        const auto piece = cache.find(request->job, request->piece);
        if (!piece) throw Error("it does not have " + name_piece(request->piece));
        return {piece->bytes, piece->checksum, piece->read(request->offset, chunk_bytes)};
    } catch (const Error& error) {
        return {.error = error.what()};
    }
}

void serve_peers(io::EventLoop& loop, const PieceCache& cache, Descriptor socket, const io::Tls& tls) {
    struct Client {
        std::unique_ptr<io::Connection> connection;
        io::Watch idling;
    };
    std::list<Client> clients;
    const auto admit = [&](std::unique_ptr<io::Connection> connection) {
        const auto client = clients.insert(clients.end(), Client{std::move(connection)});
        const auto forget = [&clients, client] { clients.erase(client); };
        client->idling = loop.after(idle_time, forget);
        client->connection->start(
            [&, client, forget](const Packet& packet) {
                client->idling = loop.after(idle_time, forget);
                client->connection->send(chunk_for(cache, packet));
            },
            [forget](const std::string& /*cause*/) { forget(); });
    };
    const io::Listener listener(loop, std::move(socket), tls, {admit, [](const auto&, const auto&) {}});
    loop.run();
}

class Download {
public:
    Download(const io::Contact& peer, Duration patience, const std::atomic<bool>& is_cancelled)
        : patience_(patience), is_cancelled_(is_cancelled), connection_(io::dial(loop_, peer, patience, "its agent")) {
        connection_->start([this](const Packet& packet) { arrived_.push_back(packet); },
                           [this](const std::string& cause) { closed_ = cause; });
    }

    HeldPiece fetch(JobId job, const PieceId& id) {
        HeldPiece piece{id, Descriptor(::memfd_create("ductile-copy", MFD_CLOEXEC))};
        if (!piece.file) throw_errno("cannot hold " + name_piece(id));
        connection_->send(ReadChunk{job, id, 0});
        for (int64_t asked = chunk_bytes;;) {
            const Chunk chunk = next_chunk();
            if (piece.bytes % stride == 0) require_room(chunk.piece_bytes, piece.bytes);
            if (std::ssize(chunk.data) != std::min(chunk_bytes, chunk.piece_bytes - piece.bytes)) break;
            if (!write_fully(piece.file.get(), chunk.data)) throw Error("there is no memory for " + name_piece(id));
            piece.bytes += std::ssize(chunk.data);
            piece.checksum = snapshot::checksum(chunk.data, piece.checksum);
            if (piece.bytes == chunk.piece_bytes) {
                if (piece.checksum == chunk.piece_checksum) return piece;
                break;
            }
            for (; asked < std::min(chunk.piece_bytes, piece.bytes + chunks_ahead * chunk_bytes);
                 asked += chunk_bytes) {
                connection_->send(ReadChunk{job, id, asked});
            }
        }
        throw Error(name_piece(id) + " is corrupt");
    }

private:
    /// A memory file that outgrows the node has the kernel kill something, most likely a rank.
    static void require_room(int64_t bytes, int64_t fetched) {
        if (bytes <= stride) return;
        const Headroom headroom = node_headroom();
        const int64_t room = std::max<int64_t>(headroom.bytes - 16 * stride, 0);
        if (bytes - fetched <= room) return;
        throw Error(fmt::format("a piece of {} needs {} more, but {} leaves {}", format_bytes(bytes),
                                format_bytes(bytes - fetched), headroom.limit, format_bytes(room)));
    }

    Chunk next_chunk() {
        loop_.run_until([this] { return !arrived_.empty() || !closed_.empty(); }, patience_);
        if (is_cancelled_) throw Error("it is no longer wanted");
        if (arrived_.empty())
            throw Error(closed_.empty() ? "it sent nothing for " + format_duration(patience_) : closed_);
        std::optional<Chunk> chunk = arrived_.front().as<Chunk>();
        arrived_.pop_front();
        if (!chunk) throw Error("it sent something else than a piece");
        if (!chunk->error.empty()) throw Error(chunk->error);
        return std::move(*chunk);
    }

    Duration patience_;
    const std::atomic<bool>& is_cancelled_;
    io::EventLoop loop_;
    std::unique_ptr<io::Connection> connection_;
    std::deque<Packet> arrived_;
    std::string closed_;
};

}  // namespace

PieceServer::PieceServer(std::shared_ptr<const PieceCache> cache, const std::string& address) {
    Descriptor socket = io::listen_tcp(address);
    contact_ = {.addresses = io::addresses_of(socket.get()), .key = io::generate_key()};
    thread_ = std::thread([this, cache = std::move(cache), socket = std::move(socket),
                           tls = io::Tls(io::Tls::Side::server, contact_.key)]() mutable {
        try {
            serve_peers(loop_, *cache, std::move(socket), tls);
        } catch (const std::exception&) {
            return;  // The port is closed, so each peer that comes reports that, and the node's ranks live on.
        }
    });
}

PieceServer::~PieceServer() {
    loop_.post([this] { loop_.stop(); });
    thread_.join();
}

HeldPieces fetch_pieces(const io::Contact& peer, JobId job, const std::vector<PieceId>& ids, Duration patience,
                        const std::atomic<bool>& is_cancelled) {
    Download download(peer, patience, is_cancelled);
    HeldPieces pieces;
    for (const PieceId& id : ids) pieces.push_back(std::make_shared<HeldPiece>(download.fetch(job, id)));
    return pieces;
}

}  // namespace ductile::agent
