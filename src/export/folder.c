/*
 * Outputs that are folders. A stale file would pass for part of the new export, so an earlier
 * export becomes PATH.old. Nothing is moved or removed unless all of it looks like an export.
 */
#include "base/output.h"
#include "export/format.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <ftw.h>
#include <string.h>
#include <unistd.h>

#define OPEN_DIRECTORIES 8

enum contents {
    NOTHING,
    EXPORT,
    OTHER
};

static bool matches(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

static enum contents inspect(const char *path, const char *const *patterns)
{
    DIR *directory = opendir(path);
    if (!directory)
        return errno == ENOENT ? NOTHING : OTHER;
    enum contents contents = NOTHING;
    for (const struct dirent *entry; contents != OTHER && (entry = readdir(directory));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            contents = matches(entry->d_name, patterns) ? EXPORT : OTHER;
    }
    closedir(directory);
    return contents;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status;
    (void)type;
    (void)where;
    return remove(path);
}

static void remove_export(const char *path, const char *const *patterns)
{
    if (inspect(path, patterns) != OTHER)
        nftw(path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

bool nt_export_folder_begin(const char *path, const char *const *patterns, bool *set_aside,
                            struct nt_error *error)
{
    enum contents contents = *patterns ? inspect(path, patterns) : NOTHING;
    if (contents == OTHER)
        return nt_fail(error, NT_ERROR_IO,
                       "%s exists, and is not an earlier export in this format; name a new or "
                       "empty folder with -o",
                       path);
    *set_aside = contents == EXPORT;
    if (*set_aside) {
        char backup[PATH_MAX + 4];
        snprintf(backup, sizeof backup, "%s.old", path);
        remove_export(backup, patterns);
        if (rename(path, backup) != 0)
            return nt_fail_errno(error, errno, "cannot rename %s to %s", path, backup);
    }
    return nt_output_directory(path, error);
}

void nt_export_folder_abandon(const char *path, const char *const *patterns, bool set_aside)
{
    char backup[PATH_MAX + 4];
    snprintf(backup, sizeof backup, "%s.old", path);
    if (*patterns)
        remove_export(path, patterns);
    if (set_aside)
        rename(backup, path);
}

bool nt_export_path(struct nt_export *export, const char *name, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%s", export->path, name) < PATH_MAX ||
           nt_fail_errno(export->error, ENAMETOOLONG, "cannot create %s", name);
}

FILE *nt_export_open(struct nt_export *export, const char *name)
{
    char path[PATH_MAX];
    return nt_export_path(export, name, path) ? nt_output_fopen(path, export->error) : NULL;
}

bool nt_export_close(struct nt_export *export, FILE *file, const char *name)
{
    char path[PATH_MAX];
    nt_export_path(export, name, path);
    return nt_output_fclose(file, path, export->error);
}
