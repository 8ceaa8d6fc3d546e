#include "base/access.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_NAME "system.posix_acl_access"

bool pdb_access_of(pdb_pool *pool, const char *path, pdb_access *access) {
    struct stat file;
    if (stat(path, &file) != 0)
        return false;
    *access = (pdb_access){
        .mode = file.st_mode & (S_ISDIR(file.st_mode) ? 07777 : 0777), .owner = file.st_uid, .group = file.st_gid};
    ssize_t size = getxattr(path, ACL_NAME, NULL, 0);
    char *acl = size > 0 ? PDB_NEW(pool, char, size) : NULL;
    if (acl && (size = getxattr(path, ACL_NAME, acl, (size_t)size)) > 0)
        access->acl = (pdb_slice){acl, (size_t)size};
    return true;
}

/* The mode that gives nobody new rights, on a file of that group with no access control list. */
static mode_t mode_for(const pdb_access *access, gid_t group) {
    bool same_people = group == access->group && !access->acl.size;
    return same_people ? access->mode : access->mode & ~(S_IRWXG & ~((access->mode & S_IRWXO) << 3));
}

void pdb_access_narrow(pdb_pool *pool, pdb_access *access, const char *path) {
    pdb_access limit;
    if (!pdb_access_of(pool, path, &limit) || limit.mode & S_IROTH)
        return;
    gid_t group = access->mode & S_IROTH ? limit.group : access->group;
    mode_t closed = S_IRWXO | (mode_for(&limit, group) & S_IRGRP ? 0 : S_IRWXG);
    *access = (pdb_access){.mode = mode_for(access, group) & ~closed, .owner = access->owner, .group = group};
}

bool pdb_access_is_wider(pdb_pool *pool, const char *path, const char *source) {
    pdb_access own, limit;
    if (!pdb_access_of(pool, path, &own) || !pdb_access_of(pool, source, &limit) || limit.mode & S_IROTH)
        return false;
    bool same_people = own.group == limit.group && own.acl.size == limit.acl.size &&
                       (!own.acl.size || memcmp(own.acl.data, limit.acl.data, own.acl.size) == 0);
    return own.mode & S_IROTH || (own.mode & S_IRGRP && !(same_people && limit.mode & S_IRGRP));
}

pdb_access pdb_access_for_copy(pdb_pool *pool, const char *const *paths) {
    pdb_access access = PDB_PRIVATE;
    pdb_access_of(pool, *paths, &access);
    while (*++paths)
        pdb_access_narrow(pool, &access, *paths);
    access.mode = (access.mode & 0666) | S_IWUSR;
    access.owner = PDB_OWN_USER;
    return access;
}

void pdb_access_apply(const pdb_access *access, int descriptor) {
    bool kept =
        fchown(descriptor, access->owner, access->group) == 0 || fchown(descriptor, PDB_OWN_USER, access->group) == 0;
    if (kept && access->acl.size)
        kept = fsetxattr(descriptor, ACL_NAME, access->acl.data, access->acl.size, 0) == 0;
    fchmod(descriptor, kept ? access->mode : mode_for(access, (gid_t)-1));
}
