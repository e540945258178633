/*
 * The static libraries of elfutils 0.192, which Debian 13 has, call these and lack them. They are
 * <search.h>'s, on a structure that begins with the tree's root. No two threads share a tree here.
 */
#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if _ELFUTILS_VERSION == 192
void eu_search_tree_init(void **root)
{
    *root = NULL;
}

void *eu_tsearch(const void *key, void **root, int (*compare)(const void *, const void *))
{
    return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, int (*compare)(const void *, const void *))
{
    return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, int (*compare)(const void *, const void *))
{
    return tdelete(key, root, compare);
}

void eu_tdestroy(void **root, void (*free_node)(void *))
{
    tdestroy(*root, free_node);
    *root = NULL;
}

void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
    eu_tdestroy(root, free_node);
}
#endif
