/* Messages written end to end read as one with all their repeated fields, which lets them stream.
 */
#ifndef NT_EXPORT_PROTOBUF_H
#define NT_EXPORT_PROTOBUF_H

#include <protobuf-c/protobuf-c.h>
#include <stdio.h>

struct nt_protobuf_file {
    ProtobufCBuffer buffer; /* first, so that the two convert */
    FILE *out;
};

static inline void nt_protobuf_append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
    fwrite_unlocked(data, 1, size, ((struct nt_protobuf_file *)buffer)->out);
}

static inline void nt_protobuf_write(FILE *out, const ProtobufCMessage *message)
{
    struct nt_protobuf_file file = {{nt_protobuf_append}, out};
    protobuf_c_message_pack_to_buffer(message, &file.buffer);
}

#endif
