/* Reads the protobuf wire format in place. A damaged message simply ends early; tb_wire_is_whole tells. */
#ifndef TENSORBRIDGE_WIRE_H
#define TENSORBRIDGE_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A message or a string inside the file. `data` is null for one that is absent. */
typedef struct tb_bytes {
    const char *data;
    size_t size;
} tb_bytes;

/* For printf's "%.*s". */
#define TB_BYTES_TEXT(bytes) (int)((bytes).size < 200 ? (bytes).size : 200), (bytes).data ? (bytes).data : ""

enum { TB_WIRE_DELIMITED = 2 };

typedef struct tb_wire_field {
    uint64_t number, type, integer;
    tb_bytes bytes;
} tb_wire_field;

/* Takes the next field off the front of `message`. */
bool tb_wire_take(tb_bytes *message, tb_wire_field *field);
/* Takes the next length-delimited field of that number off the front of `message`. */
bool tb_wire_next(tb_bytes *message, uint32_t number, tb_bytes *value);
/* The last such field, as protobuf has it. */
tb_bytes tb_wire_bytes(tb_bytes message, uint32_t number);
uint64_t tb_wire_integer(tb_bytes message, uint32_t number);
size_t tb_wire_count(tb_bytes message, uint32_t number);
bool tb_wire_is_whole(tb_bytes message);

tb_bytes tb_bytes_of(const char *text);
int tb_bytes_compare(tb_bytes a, tb_bytes b);
bool tb_bytes_are(tb_bytes bytes, const char *text);
/* `patterns` ends with null. One that ends in '*' matches a prefix. */
bool tb_bytes_match_any(tb_bytes bytes, const char *const *patterns);

#endif
