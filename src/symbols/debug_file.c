#include "symbols/debug_file.h"

#include "symbols/open.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_BUILD_ID 64

struct wanted {
    const void *build_id;
    ssize_t build_id_size;
    const char *link;
    GElf_Word checksum;
};

static bool matches(int fd, const struct wanted *wanted)
{
    if (wanted->build_id_size > 0) {
        const void *id;
        Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
        bool same = elf && dwelf_elf_gnu_build_id(elf, &id) == wanted->build_id_size &&
                    memcmp(id, wanted->build_id, (size_t)wanted->build_id_size) == 0;
        elf_end(elf);
        return same;
    }
    uint8_t bytes[65536];
    uLong checksum = 0;
    for (ssize_t size; (size = read(fd, bytes, sizeof bytes)) > 0;)
        checksum = crc32(checksum, bytes, (uInt)size);
    return checksum == wanted->checksum;
}

static int keep_if_matching(int fd, const struct wanted *wanted)
{
    if (fd < 0 || matches(fd, wanted))
        return fd;
    close(fd);
    return -1;
}

static int search(const char *root, const char *path, const struct wanted *wanted)
{
    struct stat status;
    int fd = -1;
    if (wanted->build_id_size > 1 && wanted->build_id_size <= MAX_BUILD_ID) {
        char hex[2 * MAX_BUILD_ID + 1];
        for (ssize_t i = 0; i < wanted->build_id_size; i++)
            snprintf(hex + 2 * i, 3, "%02x", ((const uint8_t *)wanted->build_id)[i]);
        fd = nt_open_regular(&status, 0, "%s" DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", root, hex,
                             hex + 2);
        fd = keep_if_matching(fd, wanted);
    }
    const char *slash = strrchr(path, '/');
    static const char *const places[][2] = {{"", ""}, {"", "/.debug"}, {DEBUG_DIRECTORY, ""}};
    for (size_t i = 0; fd < 0 && slash && wanted->link && i < 3; i++) {
        fd = nt_open_regular(&status, 0, "%s%s%.*s%s/%s", root, places[i][0], (int)(slash - path),
                             path, places[i][1], wanted->link);
        fd = keep_if_matching(fd, wanted);
    }
    return fd;
}

int nt_debug_file_open(Elf *binary, const char *root, const char *path)
{
    struct wanted wanted = {0};
    wanted.build_id_size = dwelf_elf_gnu_build_id(binary, &wanted.build_id);
    wanted.link = dwelf_elf_gnu_debuglink(binary, &wanted.checksum);
    int fd = *root ? search(root, path, &wanted) : -1;
    return fd >= 0 ? fd : search("", path, &wanted);
}
