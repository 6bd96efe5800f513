// Reads FlatBuffers tables, checking every offset. Debian ships Arm NN without TensorFlow Lite's schema.
#pragma once

#include "../guarded.hpp"

#include <cstring>
#include <vector>

namespace tb {

using Bytes = std::vector<uint8_t>;

[[noreturn]] inline void refuse_damaged(const std::string &sign) {
    throw Failure(TB_ERROR_FILE,
                  "this TensorFlow Lite file is damaged or cut short (" + sign + "). Copy or convert it again.");
}

// Where a vector's elements lie in the file.
struct Span {
    size_t start = 0, count = 0;
};

// A table that is absent has no fields.
class Table {
  public:
    static Table root(const Bytes &bytes) { return Table(bytes, Table(bytes, 0).follow(0)); }

    // Where the field lies in the file; 0 if it is absent.
    size_t locate(int field) const {
        if (!start) return 0;
        const size_t vtable = start - static_cast<size_t>(read<int32_t>(start)), entry = 4 + 2 * size_t(field);
        const uint16_t offset = entry < read<uint16_t>(vtable) ? read<uint16_t>(vtable + entry) : 0;
        return offset ? start + offset : 0;
    }
    bool exists() const { return start != 0; }
    bool has(int field) const { return locate(field) != 0; }
    template <class T> T scalar(int field, T otherwise = 0) const {
        return has(field) ? read<T>(locate(field)) : otherwise;
    }
    Table table(int field) const { return Table(*bytes, has(field) ? follow(locate(field)) : 0); }

    Span span(int field, size_t element_size) const {
        if (!has(field)) return {};
        const size_t at = follow(locate(field)), count = read<uint32_t>(at);
        require(at + 4, count * element_size);
        return {at + 4, count};
    }
    template <class T> std::vector<T> vector(int field) const {
        const Span found = span(field, sizeof(T));
        std::vector<T> values(found.count);
        if (found.count) std::memcpy(values.data(), bytes->data() + found.start, found.count * sizeof(T));
        return values;
    }
    std::string text(int field) const {
        const std::vector<char> letters = vector<char>(field);
        return {letters.begin(), letters.end()};
    }
    std::vector<Table> tables(int field) const {
        const Span found = span(field, 4);
        std::vector<Table> all;
        for (size_t i = 0; i < found.count; i++) all.push_back(Table(*bytes, follow(found.start + 4 * i)));
        return all;
    }

  private:
    const Bytes *bytes;
    size_t start;

    Table(const Bytes &bytes, size_t start) : bytes(&bytes), start(start) {}

    void require(size_t at, size_t size) const {
        if (at > bytes->size() || size > bytes->size() - at) refuse_damaged("it points past its own end");
    }
    template <class T> T read(size_t at) const {
        require(at, sizeof(T));
        T value;
        std::memcpy(&value, bytes->data() + at, sizeof value);
        return value;
    }
    size_t follow(size_t at) const { return at + read<uint32_t>(at); }
};

} // namespace tb
