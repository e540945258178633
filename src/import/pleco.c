/* Only the words `subsystem NAME` and `event NAME` matter; comments and strings are skipped. */
#include "import/pleco.h"

#include "base/buffer.h"
#include "base/io.h"
#include "import/scan.h"

#include <ctype.h>
#include <stdio.h>

#define FILE_LIMIT ((size_t)4 << 20)

static const char *skip_past(const char *at, const char *closing)
{
    const char *end = strstr(at, closing);
    return end ? end + strlen(closing) : at + strlen(at);
}

/* Empty at the end. */
static struct nt_slice next_identifier(const char **at)
{
    while (**at && !isalpha((unsigned char)**at) && **at != '_') {
        if (nt_take(at, "//"))
            *at = skip_past(*at, "\n");
        else if (nt_take(at, "/*"))
            *at = skip_past(*at, "*/");
        else if (nt_take(at, "\""))
            *at = skip_past(*at, "\"");
        else
            (*at)++;
    }
    const char *start = *at;
    while (isalnum((unsigned char)**at) || **at == '_')
        (*at)++;
    return nt_slice_between(start, *at);
}

static bool parse(struct nt_pleco *pleco, const char *at)
{
    struct nt_slice subsystem = {0};
    uint32_t number = 0;
    for (struct nt_slice word; (word = next_identifier(&at)).length > 0;) {
        if (nt_slice_is(word, "subsystem")) {
            number = subsystem.text ? (number | UINT16_MAX) + 1 : 0;
            subsystem = next_identifier(&at);
        } else if (nt_slice_is(word, "event") && subsystem.text) {
            char name[128];
            word = next_identifier(&at);
            snprintf(name, sizeof name, "%.*s.%.*s", (int)subsystem.length, subsystem.text,
                     (int)word.length, word.text);
            uint32_t index = nt_intern(&pleco->names, name);
            if (index == NT_INTERN_NONE || !nt_map_put(&pleco->by_number, number++, index))
                return false;
        }
    }
    return true;
}

bool nt_pleco_read(struct nt_pleco *pleco, const char *path, struct nt_error *error)
{
    struct nt_buffer text = {0};
    bool ok = nt_read_file(path, FILE_LIMIT, &text, error) &&
              (parse(pleco, (const char *)text.data) || nt_fail_memory(error));
    nt_buffer_free(&text);
    if (ok && pleco->names.strings.count == 0)
        return nt_fail(error, NT_ERROR_FOREIGN, "%s defines no event: it is no .pleco file", path);
    return ok;
}

void nt_pleco_free(struct nt_pleco *pleco)
{
    nt_interner_free(&pleco->names);
    nt_map_free(&pleco->by_number);
}

const char *nt_pleco_name(const struct nt_pleco *pleco, uint32_t number)
{
    return nt_interner_text(&pleco->names,
                            (uint32_t)nt_map_get(&pleco->by_number, number, NT_INTERN_NONE));
}
