/*
 * Writes CTF 1.8: a stream for each CPU, and the metadata. An event's class is declared by writing
 * its first event, so that the fields and their declarations cannot disagree. Failures are kept
 * until nt_ctf_writer_finish, or `failed` shows them.
 */
#ifndef NT_EXPORT_CTF_WRITER_H
#define NT_EXPORT_CTF_WRITER_H

#include "base/array.h"
#include "base/buffer.h"
#include "base/map.h"
#include "export/format.h"

struct nt_ctf_stream {
    struct nt_buffer events; /* of the open packet */
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t lost_events;
    uint64_t packets;
    bool used; /* the open packet has events, or news of a loss */
};

/* Set `export`, and zero the rest. */
struct nt_ctf_writer {
    struct nt_export *export;
    NT_ARRAY(struct nt_ctf_stream) streams; /* by CPU */
    struct nt_map classes;                  /* the caller's key -> the class's id, plus 1 */
    struct nt_buffer declarations;
    struct nt_buffer *event; /* where the present one goes */
    struct nt_buffer spare;  /* stands in for that after a failure */
    bool declaring;
    bool failed;
};

struct nt_ctf_place {
    uint64_t time_ns;
    uint16_t cpu;
    int32_t tid; /* -1 if unknown */
};

/* The class is named by the three parts together. One key always has the same name and fields. */
void nt_ctf_begin(struct nt_ctf_writer *writer, const struct nt_ctf_place *place, uint64_t key,
                  const char *prefix, const char *name, const char *suffix);
void nt_ctf_int(struct nt_ctf_writer *writer, const char *field, int64_t value); /* 32 bits */
void nt_ctf_signed(struct nt_ctf_writer *writer, const char *field, int64_t value);
void nt_ctf_unsigned(struct nt_ctf_writer *writer, const char *field, uint64_t value);
void nt_ctf_string(struct nt_ctf_writer *writer, const char *field, const char *text);
void nt_ctf_end(struct nt_ctf_writer *writer);

void nt_ctf_lose(struct nt_ctf_writer *writer, const struct nt_ctf_place *place, uint64_t count);

bool nt_ctf_writer_finish(struct nt_ctf_writer *writer);
void nt_ctf_writer_free(struct nt_ctf_writer *writer);

#endif
