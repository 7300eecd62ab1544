#pragma once

#include <string>

namespace ductile::agent {

/// Names the folders in which one agent's MPIs keep their shared memory and session files. They share a random prefix,
/// by which the guardian finds what a killed agent has left.
class Scratch {
public:
    /// Only its owner can enter it. It goes with all that it holds.
    class Folder {
    public:
        /// Throws Error.
        explicit Folder(const Scratch& scratch);
        ~Folder();
        Folder(const Folder&) = delete;
        Folder& operator=(const Folder&) = delete;

        const std::string& path() const { return path_; }

    private:
        std::string path_;
    };

    static constexpr const char* parent = "/dev/shm";

    Scratch();
    /// Removes all its folders.
    void sweep() const;

private:
    std::string prefix_;
};

}  // namespace ductile::agent
