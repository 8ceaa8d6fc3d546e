/* Stable names. Most names need no change, and are returned as they are after a few scans. */
#include "model/names.h"

#include "base/buffer.h"
#include <libiberty/demangle.h>

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define ALPHANUMERIC DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The demanglers use stack in proportion to a name, and back-references let their output grow exponentially. */
enum { MAX_MANGLED = 4096, MAX_DEMANGLED = 32768, RUST_HASH_DIGITS = 16, MIN_RANDOM_DIGITS = 10 };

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

/* Without parameters, as pprof and perf show names, so overloads merge. NULL if it is not a mangled name. */
static const char *demangled(pdb_pool *pool, const char *name) {
    demangling out;
    if (strlen(name) > MAX_MANGLED)
        return NULL;
    if (setjmp(out.too_long))
        return NULL;
    out.size = 0;
    if (!rust_demangle_callback(name, DMGL_NO_OPTS, collect, &out)) {
        out.size = 0;
        if (!cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, collect, &out))
            return NULL;
    }
    return out.size ? pdb_valid_copy(pool, (pdb_slice){out.text, out.size}) : NULL;
}

/* ThinLTO's `.llvm.1234` is a hash of the module. */
static const char *without_llvm_hash(pdb_pool *pool, const char *name) {
    const char *mark = strstr(name, ".llvm."), *hash = mark ? mark + strlen(".llvm.") : "";
    bool hashed = mark && mark != name && *hash && !hash[strspn(hash, DIGITS)];
    return hashed ? pdb_strndup(pool, name, (size_t)(mark - name)) : name;
}

/* A Rust name that a C++ demangler has handled keeps its `::h0123…` hash and its escapes, such as `$LT$`. */
static const char *without_rust_hash(pdb_pool *pool, const char *name) {
    size_t size = strlen(name), suffix = strlen("::h") + RUST_HASH_DIGITS;
    if (size <= suffix || !pdb_starts(name + size - suffix, "::h") ||
        strspn(name + size - RUST_HASH_DIGITS, HEX) != RUST_HASH_DIGITS)
        return name;
    if (strchr(name, '$') && !strpbrk(name, "< ")) {
        pdb_buffer mangled = pdb_buffer_new(pool);
        pdb_puts(&mangled, "_ZN");
        for (pdb_slice rest = pdb_slice_of(name), part; pdb_slice_cut(&rest, ':', &part);)
            if (part.size)
                pdb_putf(&mangled, "%zu%.*s", part.size, (int)part.size, part.data);
        pdb_putc(&mangled, 'E');
        const char *plain = demangled(pool, mangled.data);
        if (plain && !pdb_slice_ends(pdb_slice_of(plain), name + size - suffix))
            return plain;
    }
    return pdb_strndup(pool, name, size - suffix);
}

/* The length of a run such as `$669/0x0000000800c3b040`. */
static size_t serial_numbers_at(const char *text) {
    const char *at = text;
    while (*at && strchr("$./+_", *at) && pdb_is_digit(at[1]))
        at += 1 + (pdb_starts(at + 1, "0x") ? 2 + strspn(at + 3, HEX) : strspn(at + 1, DIGITS));
    return (size_t)(at - text);
}

/* What the JVM and its libraries append to the names of the classes that they generate. */
static const struct {
    const char *marker;
    const char *alphabet; /* NULL stands for serial numbers with separators */
} generated[] = {
    {"$$Lambda", NULL},
    {"LambdaForm$MH", NULL},
    {"LambdaForm$DMH", NULL},
    {"LambdaForm$BMH", NULL},
    {"LambdaForm$NFI", NULL},
    {"GeneratedMethodAccessor", DIGITS},
    {"GeneratedConstructorAccessor", DIGITS},
    {"GeneratedSerializationConstructorAccessor", DIGITS},
    {"$Proxy", DIGITS},
    {"jdk.proxy", DIGITS},
    {"jdk/proxy", DIGITS},
    {"CGLIB$$", HEX},
    {"ByGuice$$", HEX},
    {"$HibernateProxy$", ALPHANUMERIC},
    {"$ByteBuddy$", ALPHANUMERIC},
    {"$MockitoMock$", ALPHANUMERIC},
};

static void erase(char *at, size_t size) {
    memmove(at, at + size, strlen(at + size) + 1);
}

static char *digits_before(const char *start, char *end) {
    while (end > start && pdb_is_digit(end[-1]))
        end--;
    return end;
}

/* A hidden class ends in its address: `.0x00007f…`, after a hash of its own in `$$Lambda$lambda$wrap$2$1234.0x…`. */
static void erase_class_address(char *name) {
    char *address = strstr(name, "0x0000");
    if (!address || address == name || !strchr("./+", *--address))
        return;
    char *hash = digits_before(name, address);
    if (strstr(name, "$$Lambda$") && hash > name && hash < address && hash[-1] == '$')
        address = hash - 1;
    erase(address, serial_numbers_at(address));
}

static const char *without_jvm_churn(pdb_pool *pool, const char *name) {
    if (!strchr(name, '$') && !strstr(name, "reflect.Generated") && !strstr(name, "reflect/Generated"))
        return name;
    char *stable = pdb_strdup(pool, name);
    erase_class_address(stable);
    for (size_t index = 0; index < PDB_COUNT(generated); index++) {
        /* Proxies of proxies repeat a marker, but never more than a few times. */
        char *at = stable;
        for (int seen = 0; seen < 8 && (at = strstr(at, generated[index].marker)); seen++) {
            at += strlen(generated[index].marker);
            erase(at, generated[index].alphabet ? strspn(at, generated[index].alphabet) : serial_numbers_at(at));
        }
    }
    return stable;
}

/* Java unpacks native libraries to files such as `librocksdbjni8319441236789.so`. */
static const char *without_random_digits(pdb_pool *pool, const char *name) {
    pdb_slice text = pdb_slice_of(name);
    if (!pdb_slice_ends(text, ".so"))
        return name;
    char *stable = pdb_strdup(pool, name), *end = stable + text.size - strlen(".so");
    char *digits = digits_before(stable, end);
    if (digits > stable && end - digits >= MIN_RANDOM_DIGITS)
        erase(digits, (size_t)(end - digits));
    return stable;
}

static const char *symbol_name(pdb_pool *pool, const char *name) {
    name = without_llvm_hash(pool, name);
    /* macOS puts one more underscore before each symbol. */
    const char *symbol = name + pdb_starts(name, "__");
    const char *plain = pdb_starts(symbol, "_Z") || pdb_starts(symbol, "_R") ? demangled(pool, symbol) : NULL;
    if (plain)
        return plain;
    return without_random_digits(pool, without_jvm_churn(pool, without_rust_hash(pool, name)));
}

static const char *module_name(pdb_pool *pool, const char *path) {
    const char *name = without_random_digits(pool, pdb_base_name(path));
    return !*name ? "<unknown>" : *name == '[' ? name : pdb_format(pool, "[%s]", name);
}

const char *pdb_stable_name(pdb_pool *pool, const pdb_recording *recording, const pdb_frame *frame) {
    const char *name = pdb_recording_string_at(recording, frame->name);
    if (!(frame->flags & PDB_FRAME_UNQUALIFIED))
        return *name ? symbol_name(pool, name) : module_name(pool, pdb_recording_string_at(recording, frame->module));
    const char *file = pdb_recording_string_at(recording, frame->file);
    bool anonymous = !*name || pdb_same(name, "(anonymous)");
    name = anonymous ? "(anonymous)" : symbol_name(pool, name);
    if (anonymous && *file && frame->start_line)
        return pdb_format(pool, "%s (%s:%lld)", name, file, (long long)frame->start_line);
    return *file ? pdb_format(pool, "%s (%s)", name, file) : name;
}
