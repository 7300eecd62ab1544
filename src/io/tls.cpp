#include "io/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <cerrno>
#include <charconv>

#include "base/error.hpp"

namespace ductile::io {

struct Tls::Context {
    std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> handle{nullptr, SSL_CTX_free};
    Side side = Side::client;
    std::array<unsigned char, 32> key{};
};

namespace {

using Key = decltype(Tls::Context::key);

constexpr std::array<unsigned char, 7> identity{'d', 'u', 'c', 't', 'i', 'l', 'e'};
constexpr const char* cipher_name = "TLS_AES_128_GCM_SHA256";
constexpr std::array<unsigned char, 2> cipher_id{0x13, 0x01};

constexpr const char* key_needed = "it did not offer the pool's key; certificates are not accepted";

std::string explain(unsigned long error) {
    switch (ERR_GET_REASON(error)) {
        case SSL_R_BINDER_DOES_NOT_VERIFY:
            return "wrong key: it does not have this pool's key";
        // OpenSSL before 3.2 answers a wrong key with the first of these.
        case SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER:
        case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
            return "wrong key: the pool there has another, and makes a new one each time it starts";
        case SSL_R_CERTIFICATE_VERIFY_FAILED:
            return "it offered a certificate in place of the pool's key";
        case SSL_R_NO_SHARED_CIPHER:
        case SSL_R_NO_SUITABLE_SIGNATURE_ALGORITHM:
        case SSL_R_NO_SHARED_SIGNATURE_ALGORITHMS:
            return key_needed;
        case SSL_R_WRONG_VERSION_NUMBER:
        case SSL_R_HTTP_REQUEST:
        case SSL_R_UNSUPPORTED_PROTOCOL:
        case SSL_R_UNKNOWN_PROTOCOL:
        case SSL_R_PACKET_LENGTH_TOO_LONG:
            return "it does not speak TLS 1.3";
        default:
            const char* reason = ERR_reason_error_string(error);
            return std::string("TLS failed: ") + (reason != nullptr ? reason : "no reason is known");
    }
}

Key parse_key(const std::string& text) {
    Key key{};
    if (text.size() != 2 * key.size() || text.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
        throw InputError("a pool's key has 64 hexadecimal digits");
    }
    for (size_t i = 0; i < key.size(); ++i) std::from_chars(&text[2 * i], &text[2 * i + 2], key[i], 16);
    return key;
}

/// A key that was agreed beforehand takes the form of a session to resume.
SSL_SESSION* make_session(SSL* ssl) {
    const auto& key = static_cast<const Tls::Context*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl)))->key;
    SSL_SESSION* session = SSL_SESSION_new();
    if (session != nullptr && SSL_SESSION_set1_master_key(session, key.data(), key.size()) == 1 &&
        SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, cipher_id.data())) == 1 &&
        SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1) {
        return session;
    }
    SSL_SESSION_free(session);
    return nullptr;
}

int offer_key(SSL* ssl, const EVP_MD* /*digest*/, const unsigned char** id, size_t* id_size, SSL_SESSION** session) {
    *id = identity.data();
    *id_size = identity.size();
    *session = make_session(ssl);
    return *session != nullptr ? 1 : 0;
}

int find_key(SSL* ssl, const unsigned char* /*id*/, size_t /*id_size*/, SSL_SESSION** session) {
    *session = make_session(ssl);
    return *session != nullptr ? 1 : 0;
}

int refuse_certificate(X509_STORE_CTX* /*store*/, void* /*argument*/) { return 0; }

/// The handshake's messages are far smaller than a new socket's buffer, so only `write` ever waits for room.
class TlsStream : public Stream {
public:
    TlsStream(std::shared_ptr<Tls::Context> context, Descriptor socket, std::string peer)
        : Stream(std::move(socket), std::move(peer)),
          context_(std::move(context)),
          ssl_(SSL_new(context_->handle.get()), SSL_free) {
        if (!ssl_ || SSL_set_fd(ssl_.get(), fd()) != 1) throw Error(explain(ERR_get_error()));
        if (context_->side == Tls::Side::server) {
            SSL_set_accept_state(ssl_.get());
        } else {
            SSL_set_connect_state(ssl_.get());
        }
    }

    bool handshake() override {
        if (!attempt([this] { return SSL_do_handshake(ssl_.get()); })) return false;
        if (SSL_session_reused(ssl_.get()) != 1) throw Error(key_needed);
        return true;
    }

    size_t read(std::span<char> buffer) override {
        size_t count = 0;
        attempt([&] { return SSL_read_ex(ssl_.get(), buffer.data(), buffer.size(), &count); });
        return count;
    }

    size_t write(std::string_view data) override {
        // In a large heap, finding room for the buffers costs more than a message.
        if (++writes_ == writes_of_busy_stream) SSL_clear_mode(ssl_.get(), SSL_MODE_RELEASE_BUFFERS);
        size_t count = 0;
        attempt([&] { return SSL_write_ex(ssl_.get(), data.data(), data.size(), &count); });
        return count;
    }

    bool may_close_first() const override { return false; }

private:
    static constexpr uint64_t writes_of_busy_stream = 32;

    /// False when the socket is not ready.
    template <class Operation>
    bool attempt(Operation operation) {
        if (ERR_peek_error() != 0) ERR_clear_error();  // Clearing costs as much as a short message.
        errno = 0;
        const int result = operation();
        if (result == 1) return true;
        const int kind = SSL_get_error(ssl_.get(), result);
        if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE) return false;
        if (kind == SSL_ERROR_SSL) throw Error(explain(ERR_peek_error()));
        throw_socket_error();
    }

    std::shared_ptr<Tls::Context> context_;
    std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
    uint64_t writes_ = 0;
};

}  // namespace

Tls::Tls(Side side, const std::string& key) : context_(std::make_shared<Context>()) {
    // Detached threads may still use OpenSSL at exit, when its own handler would tear it down.
    if (OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr) != 1) throw Error(explain(ERR_get_error()));
    context_->side = side;
    context_->key = parse_key(key);

    context_->handle.reset(SSL_CTX_new(side == Side::server ? TLS_server_method() : TLS_client_method()));
    SSL_CTX* handle = context_->handle.get();
    if (handle == nullptr || SSL_CTX_set_min_proto_version(handle, TLS1_3_VERSION) != 1 ||
        SSL_CTX_set_ciphersuites(handle, cipher_name) != 1) {
        throw Error(explain(ERR_get_error()));
    }
    SSL_CTX_set_app_data(handle, context_.get());
    // A coordinator has an idle connection for each node, and the buffers would be most of its memory.
    SSL_CTX_set_mode(handle,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
#ifdef SSL_OP_IGNORE_UNEXPECTED_EOF  // OpenSSL 1.1 always does.
    // Frames carry their own lengths, and no exchange is taken for complete because the connection ended.
    SSL_CTX_set_options(handle, SSL_OP_IGNORE_UNEXPECTED_EOF);
#endif
    SSL_CTX_set_session_cache_mode(handle, SSL_SESS_CACHE_OFF);
    if (side == Side::server) {
        SSL_CTX_set_num_tickets(handle, 0);
        SSL_CTX_set_psk_find_session_callback(handle, find_key);
    } else {
        // A client that offers a key would otherwise also go on with any server that shows a certificate.
        SSL_CTX_set_verify(handle, SSL_VERIFY_PEER, nullptr);
        SSL_CTX_set_cert_verify_callback(handle, refuse_certificate, nullptr);
        SSL_CTX_set_psk_use_session_callback(handle, offer_key);
    }
}

std::unique_ptr<Stream> Tls::secure(Descriptor socket, std::string peer) const {
    return std::make_unique<TlsStream>(context_, std::move(socket), std::move(peer));
}

}  // namespace ductile::io
