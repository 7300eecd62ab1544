// ductile-mpiexec: becomes `ductile mpiexec`, the ductile being the one beside it. Copies and links of it work alike.

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <string>
#include <vector>

int main(int argc, char** argv) {
    std::array<char, PATH_MAX> own_path{};
    if (::readlink("/proc/self/exe", own_path.data(), own_path.size() - 1) < 0) {
        std::perror("ductile: cannot read /proc/self/exe");
        return 1;
    }
    std::string program = own_path.data();
    program.replace(program.rfind('/') + 1, std::string::npos, "ductile");
    std::string command = "mpiexec";
    std::vector<char*> arguments{program.data(), command.data()};
    arguments.insert(arguments.end(), argv + 1, argv + argc + 1);
    ::execv(program.c_str(), arguments.data());
    std::perror(("ductile: cannot run " + program).c_str());
    return 1;
}
