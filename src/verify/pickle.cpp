#include "verify/pickle.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <vector>

namespace ductile::verify {
namespace {

/// Runs a pickle's opcodes, with the contents of each object in its place. Throws std::out_of_range for what it cannot
/// follow. Python's `pickletools` describes the opcodes.
class Unpickler {
public:
    explicit Unpickler(std::string_view bytes) : rest_(bytes) {}

    std::string run() {
        for (char opcode = take(1)[0]; opcode != '.'; opcode = take(1)[0]) {
            if (!push_atom(opcode)) combine(opcode);
        }
        if (!rest_.empty() || stack_.size() != 1) throw std::out_of_range("pickle");
        return *stack_.front();
    }

private:
    using Object = std::shared_ptr<std::string>;

    std::string_view take(size_t bytes) {
        const std::string_view front = rest_.substr(0, bytes);
        rest_ = rest_.substr(bytes);
        return front;
    }

    uint64_t take_number(size_t bytes) {
        uint64_t number = 0;
        int shift = 0;
        for (const char byte : take(bytes)) number |= uint64_t{static_cast<uint8_t>(byte)} << (8 * shift++);
        return number;
    }

    bool push(std::string_view contents) {
        const Object& object = stack_.emplace_back(std::make_shared<std::string>(contents));
        object->resize((contents.size() + 7) / 8 * 8);
        return true;
    }
    bool push(uint64_t number) { return push({reinterpret_cast<const char*>(&number), sizeof number}); }

    bool push_atom(char opcode) {
        const auto is_one_of = [opcode](std::string_view set) { return set.find(opcode) != std::string_view::npos; };
        if (is_one_of("N])}\x8f")) return push("");                        // None and empty containers
        if (is_one_of("\x88\x89")) return push(opcode == '\x88' ? 1 : 0);  // True and False
        if (is_one_of("KM")) return push(take_number(opcode == 'K' ? 1 : 2));
        if (opcode == 'J') return push(static_cast<uint64_t>(static_cast<int32_t>(take_number(4))));
        if (opcode == 'G') return push(__builtin_bswap64(take_number(8)));
        // Long integers, texts and bytes, behind their length.
        if (is_one_of("\x8a\x8c"
                      "C"))
            return push(take(take_number(1)));
        if (is_one_of("\x8b"
                      "XB"))
            return push(take(take_number(4)));
        if (is_one_of("\x8d\x8e\x96")) return push(take(take_number(8)));
        return false;
    }

    void combine(char opcode) {
        const auto is_one_of = [opcode](std::string_view set) { return set.find(opcode) != std::string_view::npos; };
        if (is_one_of("\x80\x95")) {  // The protocol, and the length of a frame
            take(opcode == '\x80' ? 1 : 8);
        } else if (opcode == '\x94') {
            memo_.push_back(stack_.at(stack_.size() - 1));
        } else if (is_one_of("hj")) {
            stack_.push_back(memo_.at(take_number(opcode == 'h' ? 1 : 4)));
        } else if (opcode == '(') {
            marks_.push_back(stack_.size());
        } else if (is_one_of("t\x91")) {  // A new object of all since the mark
            gather(take_mark(), true);
        } else if (is_one_of("eu\x90")) {  // The same goes into the object before the mark
            gather(take_mark(), false);
        } else if (is_one_of("abs")) {  // An item, a state or a pair goes into the object before it
            gather(stack_.size() - (opcode == 's' ? 2 : 1), false);
        } else if (is_one_of("\x85\x86\x93R\x81\x87\x92")) {  // Short tuples, names of classes, and calls
            gather(stack_.size() - (opcode == '\x85' ? 1 : is_one_of("\x87\x92") ? 3 : 2), true);
        } else {
            throw std::out_of_range("pickle");
        }
    }

    size_t take_mark() {
        const size_t mark = marks_.at(marks_.size() - 1);
        marks_.pop_back();
        return mark;
    }

    void gather(size_t first, bool is_new) {
        // Objects that are shared can make a short pickle stand for any amount.
        constexpr size_t most_bytes = size_t{1} << 30;
        if (first > stack_.size()) throw std::out_of_range("pickle");
        std::string contents;
        for (size_t at = first; at < stack_.size(); ++at) {
            gathered_ += stack_[at]->size();
            if (gathered_ > most_bytes) throw std::out_of_range("pickle");
            contents += *stack_[at];
        }
        stack_.resize(first);
        if (is_new) push("");
        *stack_.at(stack_.size() - 1) += contents;
    }

    std::string_view rest_;
    std::vector<Object> stack_;
    std::vector<Object> memo_;
    std::vector<size_t> marks_;
    size_t gathered_ = 0;
};

}  // namespace

std::string without_pickling(std::string_view bytes) {
    if (!bytes.starts_with("\x80\x04") && !bytes.starts_with("\x80\x05")) return std::string(bytes);
    try {
        return Unpickler(bytes).run();
    } catch (const std::out_of_range&) {
        return std::string(bytes);
    }
}

}  // namespace ductile::verify
