/* Wraps posix_spawn. */
#include "base/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

static int redirect(posix_spawn_file_actions_t *actions, int stream, int source)
{
    if (source == NT_SPAWN_NOTHING)
        return posix_spawn_file_actions_addopen(actions, stream, "/dev/null", O_RDWR, 0);
    return source < 0 ? 0 : posix_spawn_file_actions_adddup2(actions, source, stream);
}

int nt_spawn(pid_t *child, const char *program, const char *const words[],
             const struct nt_spawn_options *options)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK |
                                              (options->own_group ? POSIX_SPAWN_SETPGROUP : 0));
    int number = 0;
    for (int stream = STDIN_FILENO; number == 0 && stream <= STDERR_FILENO; stream++)
        number = redirect(&actions, stream, options->streams[stream]);
    if (number == 0)
        number = posix_spawnp(child, program, &actions, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}
