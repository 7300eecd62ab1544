// The binary form of a world. Each field of the seats is a column of numbers, and a column is kept as the runs in which
// it rises evenly. A node's name is a pattern and a number, so `node0001` to `node1024` with 64 members each is a few
// bytes in all, and names in no order are about three bytes a node.

#include <algorithm>
#include <array>
#include <map>

#include "base/text.hpp"
#include "model/seat.hpp"
#include "model/size_set.hpp"

namespace ductile {
namespace {

/// `count` values at even distances, each of which comes `width` times.
struct EvenRun {
    int64_t first = 0;
    int64_t second = 0;
    int width = 0;
    int count = 0;
    DUCTILE_RECORD("even_run", first, second, width, count)

    /// Unsigned, since the numbers may be garbled.
    int64_t at(int index) const {
        const auto start = static_cast<uint64_t>(first);
        return static_cast<int64_t>(start + (static_cast<uint64_t>(second) - start) * static_cast<uint64_t>(index));
    }
};

class ColumnWriter {
public:
    void add(int64_t value, int times = 1) {
        if (value != value_) close_value();
        value_ = value;
        width_ += times;
    }

    void finish(std::string& out) {
        close_value();
        binary::write(out, runs_);
    }

private:
    void close_value() {
        if (width_ == 0) return;
        EvenRun* last = !runs_.empty() && runs_.back().width == width_ ? &runs_.back() : nullptr;
        if (last != nullptr && last->count == 1) last->second = value_;
        if (last != nullptr && last->at(last->count) == value_) {
            ++last->count;
        } else {
            runs_.push_back({value_, 0, width_, 1});
        }
        width_ = 0;
    }

    std::vector<EvenRun> runs_;
    int64_t value_ = 0;
    int width_ = 0;
};

class ColumnReader {
public:
    ColumnReader(std::string_view& in, size_t size) : runs_(binary::read<std::vector<EvenRun>>(in)) {
        for (const EvenRun& run : runs_) {
            const int64_t values = int64_t{run.width} * run.count;
            if (run.width < 1 || run.count < 1 || values > static_cast<int64_t>(size)) binary::throw_garbled();
            size -= static_cast<size_t>(values);
        }
        if (size > 0) binary::throw_garbled();
    }

    int64_t next() {
        const EvenRun& run = runs_[run_];
        const int64_t value = run.at(index_);
        if (++repeats_ < run.width) return value;
        repeats_ = 0;
        if (++index_ < run.count) return value;
        index_ = 0;
        ++run_;
        return value;
    }

private:
    std::vector<EvenRun> runs_;
    size_t run_ = 0;
    int index_ = 0;
    int repeats_ = 0;
};

/// Numbers the different values of a field that is no number.
template <class Value>
class ValueTable {
public:
    int64_t index_of(const Value& value) {
        if (last_ < values_.size() && values_[last_] == value) return static_cast<int64_t>(last_);
        last_ = indices_.try_emplace(value, values_.size()).first->second;
        if (last_ == values_.size()) values_.push_back(value);
        return static_cast<int64_t>(last_);
    }
    const std::vector<Value>& values() const { return values_; }

private:
    std::vector<Value> values_;
    std::map<Value, size_t> indices_;
    size_t last_ = 0;
};

template <class Value>
const Value& value_at(const std::vector<Value>& table, int64_t index) {
    if (index < 0 || index >= std::ssize(table)) binary::throw_garbled();
    return table[static_cast<size_t>(index)];
}

int64_t to_number(std::optional<int> value) { return value ? 2 * int64_t{*value} + 1 : 0; }

std::optional<int> to_optional(int64_t number) {
    return number % 2 == 0 ? std::nullopt : std::optional(static_cast<int>((number - 1) / 2));
}

struct NamePattern {
    std::string before;
    std::string after;
    uint8_t digits = 0;  ///< Up to which the number is filled with zeros.
    DUCTILE_RECORD("name_pattern", before, after, digits)

    bool operator==(const NamePattern&) const = default;
    bool operator<(const NamePattern& other) const {
        return std::tie(before, after, digits) < std::tie(other.before, other.after, other.digits);
    }

    std::string with(std::optional<int> number) const {
        const std::string text = number ? std::to_string(*number) : "";
        return before + std::string(digits - std::min<size_t>(digits, text.size()), '0') + text + after;
    }
};

/// The number is at the end of the name, or else the last before its domain.
std::pair<NamePattern, std::optional<int>> split_name(const std::string& name) {
    constexpr size_t most_digits = 9;
    const auto is_digit = [&name](size_t at) { return name[at] >= '0' && name[at] <= '9'; };
    size_t end = name.size();
    if (end > 0 && !is_digit(end - 1)) end = std::min(name.find('.'), end);
    while (end > 0 && !is_digit(end - 1)) --end;
    size_t begin = end;
    while (begin > 0 && end - begin < most_digits && is_digit(begin - 1)) --begin;
    if (begin == end) return {{name}, std::nullopt};
    return {{name.substr(0, begin), name.substr(end), static_cast<uint8_t>(name[begin] == '0' ? end - begin : 0)},
            number_in<int>(std::string_view(name).substr(begin, end - begin))};
}

/// A few bytes can stand for any amount, so garbled ones must not be believed.
constexpr size_t most_seats = size_t{2} * SizeSet::max_size;
constexpr size_t most_bytes_beside_seats = size_t{1} << 30;

}  // namespace

template <>
void binary::write<Seats>(std::string& out, const Seats& value) {
    write_number(out, value.size());
    if (value.empty()) return;
    std::array<ColumnWriter, 8> columns;
    auto& [node_id, pattern, number, member, group, stands_for, index, gpus] = columns;
    ValueTable<NamePattern> patterns;
    ValueTable<std::vector<int>> gpu_lists;
    for (const std::span<const Seat> neighbours : stretches_of(value)) {
        const auto count = static_cast<int>(neighbours.size());
        const auto [its_pattern, its_number] = split_name(neighbours.front().node);
        node_id.add(neighbours.front().node_id, count);
        pattern.add(patterns.index_of(its_pattern), count);
        number.add(to_number(its_number), count);
        for (const Seat& seat : neighbours) {
            member.add(seat.member);
            group.add(seat.group);
            stands_for.add(to_number(seat.stands_for));
            index.add(to_number(seat.index));
            gpus.add(gpu_lists.index_of(seat.gpus));
        }
    }
    write(out, patterns.values());
    write(out, gpu_lists.values());
    for (ColumnWriter& column : columns) column.finish(out);
}

template <>
Seats binary::read<Seats>(std::string_view& in) {
    const uint64_t size = read_number(in);
    if (size == 0) return {};
    if (size > most_seats) throw_garbled();
    const auto patterns = read<std::vector<NamePattern>>(in);
    const auto gpu_lists = read<std::vector<std::vector<int>>>(in);
    std::array<ColumnReader, 8> columns{
        {{in, size}, {in, size}, {in, size}, {in, size}, {in, size}, {in, size}, {in, size}, {in, size}}};
    auto& [node_id, pattern, number, member, group, stands_for, index, gpus] = columns;

    Seats seats;
    seats.reserve(size);
    std::pair<int64_t, int64_t> named;
    std::string name;
    size_t bytes = 0;
    while (seats.size() < size) {
        if (const std::pair next{pattern.next(), number.next()}; seats.empty() || next != named) {
            named = next;
            name = value_at(patterns, next.first).with(to_optional(next.second));
        }
        seats.push_back({static_cast<MemberId>(member.next()), static_cast<int>(group.next()), name,
                         to_optional(stands_for.next()), to_optional(index.next()), value_at(gpu_lists, gpus.next()),
                         static_cast<NodeId>(node_id.next())});
        bytes += name.size() + seats.back().gpus.size() * sizeof(int);
        if (bytes > most_bytes_beside_seats) throw_garbled();
    }
    return seats;
}

}  // namespace ductile
