#include <csignal>

#include "daemon/launch_route.hpp"
#include "io/shell.hpp"

namespace ductile::daemon {
namespace {

class SshRoute : public LaunchRoute {
public:
    explicit SshRoute(std::vector<std::string> command) : command_(std::move(command)) {}

    std::string name() const override { return command_.front().substr(command_.front().rfind('/') + 1); }
    bool reaches(const Host& /*host*/) const override { return true; }
    bool forwards_input() const override { return true; }

    io::ChildSpec wrap(const Host& host, const std::vector<std::string>& command) const override {
        std::vector<std::string> words = command_;
        // ssh keeps the first value of an option, so the user's own win. A terminal would echo the key.
        if (name() == "ssh") words.insert(words.end(), {"-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10"});
        if (!host.user.empty()) words.insert(words.end(), {"-l", host.user});
        // Only where it is needed, since many stand-ins for ssh take their first argument for the host.
        if (host.name.starts_with('-')) words.emplace_back("--");
        words.push_back(host.name);
        words.push_back("exec " + io::shell_join(command));

        // The coordinator has no terminal to prompt on; this also rules out a dialog.
        std::vector<std::string> environment = io::current_environment();
        std::erase_if(environment, [](const std::string& entry) { return entry.starts_with("SSH_ASKPASS_REQUIRE="); });
        environment.emplace_back("SSH_ASKPASS_REQUIRE=never");
        return {.command = std::move(words), .environment = std::move(environment), .death_signal = SIGTERM};
    }

private:
    std::vector<std::string> command_;
};

}  // namespace

std::unique_ptr<LaunchRoute> make_ssh_route(const std::string& ssh) {
    std::vector<std::string> command = io::shell_split(ssh);
    if (command.empty()) command.emplace_back("ssh");
    return std::make_unique<SshRoute>(std::move(command));
}

}  // namespace ductile::daemon
