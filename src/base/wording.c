#include "base/wording.h"

#include "base/text.h"
#include <stdio.h>

static _Thread_local const pdb_option_name *current;

void pdb_set_wording(const pdb_option_name *wording) {
    current = wording;
}

const pdb_option_name *pdb_wording(void) {
    return current;
}

/* The option whose flag `text` starts with, or NULL. */
static const pdb_option_name *option_at(const char *text) {
    if (!pdb_starts(text, "--"))
        return NULL;
    pdb_slice flag = {text + 2, strspn(text + 2, "abcdefghijklmnopqrstuvwxyz-")};
    const pdb_option_name *option = current;
    while (option->flag && !pdb_slice_is(flag, option->flag))
        option++;
    return option->flag ? option : NULL;
}

const char *pdb_reword(const char *text, char room[PDB_REWORD_SIZE]) {
    if (!current)
        return text;
    size_t size = 0;
    bool quoted = false;
    for (const char *at = text; *at;) {
        const pdb_option_name *option = quoted ? NULL : option_at(at);
        if (option) {
            size += (size_t)snprintf(room + size, PDB_REWORD_SIZE - size, "`%s`", option->name);
            at += strlen("--") + strlen(option->flag);
        } else {
            quoted ^= *at == '`';
            room[size++] = *at++;
        }
        if (size >= PDB_REWORD_SIZE)
            return text;
    }
    room[size] = 0;
    return room;
}
