/* Output files. A new file is always created exclusively, so root never writes through a link. */
#include "base/output.h"

#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool id_from_environment(const char *name, uint64_t *id)
{
    const char *text = secure_getenv(name);
    return text && nt_parse_u64(text, id, NULL) && *id < UINT32_MAX;
}

bool nt_sudo_user(uid_t *uid, gid_t *gid)
{
    uint64_t user = 0;
    uint64_t group = 0;
    if (geteuid() != 0 || !id_from_environment("SUDO_UID", &user) ||
        !id_from_environment("SUDO_GID", &group))
        return false;
    *uid = (uid_t)user;
    *gid = (gid_t)group;
    return true;
}

/* Best effort: some file systems have no owners. */
static bool give_to_sudo_user(int directory_or_file, const char *name)
{
    uid_t uid = 0;
    gid_t gid = 0;
    return nt_sudo_user(&uid, &gid) &&
           fchownat(directory_or_file, name, uid, gid, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) == 0;
}

void nt_output_give(int fd)
{
    give_to_sudo_user(fd, "");
}

static bool name_backup(const char *path, char backup[PATH_MAX])
{
    return snprintf(backup, PATH_MAX, "%s.old", path) < PATH_MAX;
}

static bool is_stream(const char *path)
{
    struct stat status;
    return strncmp(path, "/dev/fd/", 8) == 0 || strcmp(path, "/dev/stdout") == 0 ||
           strcmp(path, "/dev/stderr") == 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

bool nt_file_is_being_written(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool locked = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    return locked;
}

/* The last file that this thread created with none to displace: any PATH.old is not its backup. */
static _Thread_local struct stat without_backup;

static int create(const char *path)
{
    if (strcmp(path, "-") == 0)
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    if (is_stream(path))
        return open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    char backup[PATH_MAX];
    if (!name_backup(path, backup)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    bool displaced = rename(path, backup) == 0;
    if (!displaced && errno != ENOENT)
        return -1;
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    if (displaced || fstat(fd, &without_backup) != 0)
        without_backup.st_ino = 0;
    give_to_sudo_user(fd, "");
    return fd;
}

int nt_output_open(const char *path, struct nt_error *error)
{
    if (!is_stream(path) && nt_file_is_being_written(path)) {
        nt_fail(error, NT_ERROR_IO,
                "%s is still being written; wait for that, or choose another name with -o", path);
        return -1;
    }
    int fd = create(path);
    if (fd < 0)
        nt_fail_errno(error, errno, "cannot create %s", path);
    return fd;
}

void nt_output_abandon(const char *path)
{
    char backup[PATH_MAX];
    if (strcmp(path, "-") == 0 || is_stream(path))
        return;
    struct stat status;
    bool alone = stat(path, &status) == 0 && status.st_ino == without_backup.st_ino &&
                 status.st_dev == without_backup.st_dev;
    if (alone || !name_backup(path, backup) || rename(backup, path) != 0)
        unlink(path);
}

FILE *nt_output_fopen(const char *path, struct nt_error *error)
{
    int fd = nt_output_open(path, error);
    if (fd < 0)
        return NULL;
    FILE *file = fdopen(fd, "w");
    if (!file) {
        nt_fail_errno(error, errno, "cannot create %s", path);
        close(fd);
    }
    return file;
}

bool nt_output_fclose(FILE *file, const char *path, struct nt_error *error)
{
    int number = 0;
    if (fflush(file) != 0)
        number = errno;
    else if (ferror(file))
        number = EIO;
    if (fclose(file) != 0 && number == 0)
        number = errno;
    return number == 0 || nt_fail_errno(error, number, "cannot write %s", path);
}

bool nt_output_directory(const char *path, struct nt_error *error)
{
    if (mkdir(path, 0700) == 0) {
        give_to_sudo_user(AT_FDCWD, path);
        return true;
    }
    int number = errno;
    struct stat status;
    if (number == EEXIST && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return true;
    return nt_fail_errno(error, number, "cannot create the directory %s", path);
}

bool nt_same_file(const char *first, const char *second)
{
    struct stat one;
    struct stat other;
    return stat(first, &one) == 0 && stat(second, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}
