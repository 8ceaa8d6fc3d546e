#include "model/identity.h"

#include "base/buffer.h"
#include "base/number.h"
#include "model/names.h"
#include <libiberty/demangle.h>

/* The demanglers use stack in proportion to a name, and back-references let their output grow exponentially. */
enum { MAX_MANGLED = 4096, MAX_DEMANGLED = 32768, RUST_HASH_DIGITS = 16 };

typedef struct demangling {
    jmp_buf too_long;
    size_t size;
    char text[MAX_DEMANGLED];
} demangling;

static void collect(const char *piece, size_t size, void *context) {
    demangling *out = context;
    if (size > sizeof out->text - out->size)
        longjmp(out->too_long, 1);
    memcpy(out->text + out->size, piece, size);
    out->size += size;
}

/* NULL if it is not a mangled name. macOS puts one more underscore before each symbol. */
static const char *demangled(pdb_pool *pool, const char *symbol, int options) {
    const char *name = symbol + pdb_starts(symbol, "__");
    demangling out;
    if (!(pdb_starts(name, "_Z") || pdb_starts(name, "_R")) || strlen(name) > MAX_MANGLED)
        return NULL;
    if (setjmp(out.too_long))
        return NULL;
    out.size = 0;
    if (!rust_demangle_callback(name, options, collect, &out)) {
        out.size = 0;
        if (!cplus_demangle_v3_callback(name, options | DMGL_NO_RECURSE_LIMIT, collect, &out))
            return NULL;
    }
    return out.size ? pdb_valid_copy(pool, (pdb_slice){out.text, out.size}) : NULL;
}

/* A Rust name that a C++ demangler has handled keeps its escapes, such as `$LT$`. This mangles it again. */
static const char *remangled_rust(pdb_pool *pool, const char *name) {
    size_t size = strlen(name), suffix = strlen("::h") + RUST_HASH_DIGITS;
    if (size <= suffix || !pdb_starts(name + size - suffix, "::h") || !strchr(name, '$') || strpbrk(name, "< "))
        return name;
    pdb_buffer mangled = pdb_buffer_new(pool);
    pdb_puts(&mangled, "_ZN");
    for (pdb_slice rest = pdb_slice_of(name), part; pdb_slice_cut(&rest, ':', &part);)
        if (part.size)
            pdb_putf(&mangled, "%zu%.*s", part.size, (int)part.size, part.data);
    pdb_putc(&mangled, 'E');
    return demangled(pool, mangled.data, DMGL_NO_OPTS) ? mangled.data : name;
}

static const char *copy_of(pdb_pool *pool, pdb_slice text) {
    return pdb_strndup(pool, text.data, text.size);
}

const pdb_label_frame *pdb_frame_labels(pdb_pool *pool, pdb_identity_rules *rules, const char *name) {
    const pdb_identity_rule *rule = pdb_identity_match(rules, PDB_ID_LABEL, PDB_ID_NESTED, name);
    if (!rule)
        return NULL;
    pdb_label_frame *frame = PDB_NEW(pool, pdb_label_frame, 1);
    frame->kind = rule->kind;
    const char *key;
    for (unsigned nth = 0, group; (key = pdb_regex_group_name(rule->compiled_find, nth, &group)); nth++) {
        pdb_slice value = pdb_regex_group(rule->compiled_find, group);
        if (value.size)
            PDB_PUSH(pool, frame->labels, (pdb_frame_label){pdb_strdup(pool, key), copy_of(pool, value)});
    }
    return frame;
}

static void set_if_unknown(int64_t *number, pdb_slice text) {
    int64_t parsed;
    if (*number <= 0 && pdb_parse_int(text, &parsed) && parsed > 0 && parsed <= UINT32_MAX)
        *number = parsed;
}

/* The frame's own file and lines win over those in its name. */
static void take_location(pdb_pool *pool, const pdb_regex *match, pdb_raw_function *function) {
    const char *key;
    for (unsigned nth = 0, group; (key = pdb_regex_group_name(match, nth, &group)); nth++) {
        pdb_slice value = pdb_regex_group(match, group);
        if (pdb_same(key, "name"))
            function->symbol = copy_of(pool, value);
        else if (pdb_same(key, "anonymous"))
            function->symbol = PDB_ANONYMOUS;
        else if ((pdb_same(key, "file") || pdb_same(key, "script")) && !*function->file)
            function->file = copy_of(pool, value), function->unqualified |= pdb_same(key, "script");
        else if (pdb_same(key, "line"))
            set_if_unknown(&function->line, value);
        else if (pdb_same(key, "start"))
            set_if_unknown(&function->start_line, value);
        else if (pdb_same(key, "column"))
            set_if_unknown(&function->column, value);
    }
}

static const char *module_symbol(pdb_pool *pool, const char *module) {
    const char *name = pdb_base_name(module);
    return !*name ? "<unknown>" : *name == '[' ? name : pdb_format(pool, "[%s]", name);
}

static bool is_anonymous(const char *symbol) {
    static const char *const spellings[] = {"", PDB_ANONYMOUS, "<anonymous>", "(anonymous function)", "(anon)", NULL};
    return pdb_index_of(symbol, spellings) >= 0;
}

/* A reader that takes `file:12:7` for a file and a line has left the line in the file. */
static void take_line_from_file(pdb_pool *pool, pdb_identity_rules *rules, pdb_raw_function *function) {
    pdb_slice file = pdb_slice_of(function->file);
    int64_t line;
    if (!function->line || !pdb_cut_line_number(&file, &line) ||
        !pdb_identity_match(rules, PDB_ID_SCRIPT, PDB_ID_SCRIPT, copy_of(pool, file)) ||
        !strchr(pdb_base_name(function->file), '.'))
        return;
    function->file = copy_of(pool, file);
    function->column = function->line;
    if (pdb_same(function->symbol, "anonymous"))
        function->symbol = PDB_ANONYMOUS;
    function->start_line = function->start_line || is_anonymous(function->symbol) ? line : 0;
    function->line = line;
}

pdb_raw_function pdb_locate(pdb_pool *pool, pdb_identity_rules *rules, pdb_raw_function frame, const char *module) {
    if (!*frame.symbol && !frame.unqualified) {
        frame.symbol = module_symbol(pool, module);
        frame.column = 0;
        return frame;
    }
    take_line_from_file(pool, rules, &frame);
    const pdb_identity_rule *rule = pdb_identity_match(rules, PDB_ID_LOCATION, PDB_ID_LOCATION, frame.symbol);
    if (rule)
        take_location(pool, rule->compiled_find, &frame);
    frame.unqualified = frame.unqualified || pdb_same(frame.symbol, "<module>") ||
                        pdb_identity_match(rules, PDB_ID_SCRIPT, PDB_ID_SCRIPT, frame.file);
    if (is_anonymous(frame.symbol)) {
        frame.symbol = PDB_ANONYMOUS;
        frame.unqualified = true;
    } else {
        frame.column = 0;
    }
    if (rule && frame.line <= 0)
        frame.line = frame.start_line;
    return frame;
}

static const char *with_stable_path_within(pdb_pool *pool, pdb_identity_rules *rules, const char *name, bool *noisy) {
    const pdb_identity_rule *rule = pdb_identity_match(rules, PDB_ID_EMBEDDED, PDB_ID_EMBEDDED, name);
    if (!rule)
        return name;
    pdb_slice found = pdb_regex_group(rule->compiled_find, 0);
    const char *path = copy_of(pool, found), *stable = pdb_stable_path(pool, rules, path).guessed;
    *noisy |= !pdb_same(path, stable);
    return pdb_format(pool, "%.*s%s%s", (int)(found.data - name), name, stable, found.data + found.size);
}

static bool is_kept(pdb_identity_rules *rules, pdb_identity_kind kind, const char *raw, const char *stable) {
    const pdb_identity_rule *rule = pdb_identity_match(rules, kind, kind, raw);
    rule = rule ? rule : pdb_identity_match(rules, kind, kind, stable);
    if (rule && rules->reasons)
        rules->reasons->count = 0;
    if (rule)
        pdb_identity_give_reason(rules, rule->title);
    return rule;
}

pdb_symbol_identity pdb_stable_symbol(pdb_pool *pool, pdb_identity_rules *rules, const pdb_raw_function *function) {
    const char *raw = function->symbol, *file = function->file;
    pdb_symbol_identity found = {.carries_file = function->unqualified};
    found.stem =
        pdb_identity_rewrite(pool, rules, PDB_ID_NOISE, PDB_ID_VARIANT, remangled_rust(pool, raw), file, &found.noisy);
    /* Without parameters, as pprof and perf show names, so overloads merge. */
    const char *plain = demangled(pool, found.stem, DMGL_NO_OPTS);
    if (plain) {
        pdb_identity_give_reason(rules, "demangled, without parameters or hashes");
        found.noisy |= strstr(found.stem, "17h") || found.stem[strspn(found.stem, "_")] == 'R';
        found.stem = pdb_identity_rewrite(pool, rules, PDB_ID_NOISE, PDB_ID_VARIANT, plain, file, &found.noisy);
    }
    found.name = with_stable_path_within(pool, rules, found.stem, &found.noisy);
    if ((found.kept = is_kept(rules, PDB_ID_KEEP_NAME, raw, found.name))) {
        /* Where no rule has changed the name, only their files can tell functions apart. */
        found.carries_file |= pdb_same(raw, found.name);
        plain = demangled(pool, raw, DMGL_PARAMS | DMGL_VERBOSE);
        found.name = plain ? plain : raw;
    }
    const char *ruled = found.name;
    found.name = pdb_identity_rewrite(pool, rules, PDB_ID_REWRITE_NAME, PDB_ID_REWRITE_NAME, ruled, file, NULL);
    found.noisy |= found.name != ruled;
    return found;
}

pdb_path_identity pdb_stable_path(pdb_pool *pool, pdb_identity_rules *rules, const char *path) {
    if (!*path)
        return (pdb_path_identity){.sure = path, .guessed = path};
    const char *sure = pdb_identity_rewrite(pool, rules, PDB_ID_PATH, PDB_ID_PATH, path, "", NULL);
    const char *guessed = pdb_identity_rewrite(pool, rules, PDB_ID_GUESS, PDB_ID_GUESS, sure, "", NULL);
    pdb_path_identity found = {.kept = is_kept(rules, PDB_ID_KEEP_PATH, path, guessed)};
    if (found.kept)
        sure = guessed = path;
    found.guessed = pdb_identity_rewrite(pool, rules, PDB_ID_REWRITE_PATH, PDB_ID_REWRITE_PATH, guessed, "", NULL);
    found.sure = pdb_identity_rewrite(pool, rules, PDB_ID_REWRITE_PATH, PDB_ID_REWRITE_PATH, sure, "", NULL);
    found.rewritten = found.guessed != guessed || found.sure != sure;
    /* The user's rule may name what a guess has removed. Either way it has the last word. */
    if (found.guessed != guessed)
        found.sure = found.guessed;
    else if (found.sure != sure)
        found.guessed = found.sure;
    return found;
}

bool pdb_is_noisy_module(pdb_pool *pool, pdb_identity_rules *rules, const char *module) {
    bool noisy = false;
    pdb_identity_rewrite(pool, rules, PDB_ID_NOISE, PDB_ID_NOISE, module_symbol(pool, module), "", &noisy);
    return noisy || pdb_identity_rewrite(pool, rules, PDB_ID_PATH, PDB_ID_GUESS, module, "", NULL) != module;
}

const char *pdb_function_name(pdb_pool *pool, const char *name, const char *file, pdb_position position) {
    if (!*file)
        return name;
    pdb_buffer text = pdb_buffer_new(pool);
    pdb_puts(&text, name);
    if (position.twin > 1)
        pdb_putf(&text, " #%lld", (long long)position.twin);
    pdb_putf(&text, " (%s", file);
    if (position.line)
        pdb_putf(&text, ":%lld", (long long)position.line);
    if (position.line && position.column)
        pdb_putf(&text, ":%lld", (long long)position.column);
    pdb_putc(&text, ')');
    return text.data;
}
