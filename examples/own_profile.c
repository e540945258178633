/*
 * Reads its own kernel profile from a running recorder, without privilege.
 *
 *     cc own_profile.c $(pkg-config --cflags --libs nanotrail)
 *     sudo nanotrail record --profile --duration 10s >/dev/null &
 *     ./a.out [SOCKET]
 */
#include <inttypes.h>
#include <nanotrail/profile.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int i = 0; i < 1000; i++)
        getppid();
    usleep(20000);

    struct nt_error error;
    struct nt_profile *profile = nt_profile_self(argc > 1 ? argv[1] : NULL, &error);
    if (!profile) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    const struct nt_profile_row *row = NULL;
    for (size_t i = 0; (row = nt_profile_row_at(profile, i)); i++)
        printf("%s %s: %" PRIu64 " times, %" PRIu64 " ns, %" PRIu64 " ns on CPU\n", row->kind,
               row->name, row->count, row->total_ns, row->self_ns);
    const struct nt_profile_event *event = NULL;
    for (size_t i = 0; (event = nt_profile_event_at(profile, i)); i++)
        if (event->duration_ns > 10000000)
            printf("slow lately: %s %s, %" PRIu64 " ns\n", event->kind, event->name,
                   event->duration_ns);
    nt_profile_free(profile);
    return 0;
}
