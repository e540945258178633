/* The page's policy lets it run its own script and no other, and reach nothing but its server. */
#include "web/page.h"

#include "base/alloc.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/random.h>
#include <zlib.h>

#ifdef NT_VIEWER_DIRECTORY
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" NT_VIEWER_DIRECTORY "/" file "\"\n"      \
            ".byte 0\n.popsection");                                                               \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses) */                              \
        __attribute__((visibility("hidden")))
EMBED(nt_viewer_script, "main.js");
EMBED(nt_viewer_style, "main.css");
#else
static const char nt_viewer_script[] = "";
static const char nt_viewer_style[] = "";
#endif

bool nt_make_secret(char secret[NT_SECRET_SIZE], struct nt_error *error)
{
    unsigned long long bits[2];
    if (getrandom(bits, sizeof bits, 0) != sizeof bits)
        return nt_fail_errno(error, errno, "cannot get random bytes");
    snprintf(secret, NT_SECRET_SIZE, "%016llx%016llx", bits[0], bits[1]);
    return true;
}

bool nt_page_is_built(struct nt_error *error)
{
    return nt_viewer_script[0] != '\0' ||
           nt_fail(error, NT_ERROR_UNSUPPORTED,
                   "this nanotrail was built with -DNANOTRAIL_VIEWER=OFF; it can only draw --svg");
}

static void write_base64(FILE *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < size; i += 3) {
        uint32_t group = 0;
        for (size_t j = i; j < i + 3; j++)
            group = group << 8 | (j < size ? bytes[j] : 0);
        for (size_t j = 0; j < 4; j++)
            putc_unlocked(i + j <= size ? digits[group >> (18 - 6 * j) & 63] : '=', out);
    }
}

/* Besides being small, the data then holds no character that HTML gives a meaning. */
static bool write_data(FILE *out, const char *data, struct nt_error *error)
{
    uLong length = strlen(data);
    uLongf size = compressBound(length);
    uint8_t *packed = nt_malloc(size);
    bool ok = packed && compress(packed, &size, (const Bytef *)data, length) == Z_OK;
    if (ok) {
        fputs("<script id=\"data\" type=\"application/octet-stream\">", out);
        write_base64(out, packed, size);
        fputs("</script>\n", out);
    }
    free(packed);
    return ok || nt_fail_memory(error);
}

bool nt_page_write(FILE *out, const char *data, struct nt_error *error)
{
    char nonce[NT_SECRET_SIZE];
    if (!nt_page_is_built(error) || !nt_make_secret(nonce, error))
        return false;
    fprintf(out,
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'nonce-%s'; style-src 'nonce-%s'; img-src data:%s; base-uri 'none'; "
            "form-action 'none'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width\">\n"
            "<title>nanotrail</title>\n<link rel=\"icon\" href=\"data:,\">\n"
            "<style nonce=\"%s\">%s</style>\n</head>\n<body>\n"
            "<noscript>The timeline needs JavaScript.</noscript>\n",
            nonce, nonce, data ? "" : " 'self'; connect-src 'self'", nonce, nt_viewer_style);
    if (data && !write_data(out, data, error))
        return false;
    fprintf(out, "<script nonce=\"%s\">%s</script>\n</body>\n</html>\n", nonce, nt_viewer_script);
    return true;
}
