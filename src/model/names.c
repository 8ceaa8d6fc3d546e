/* Splitting a stable name into package, type and function. The language shows in the name's shape. */
#include "model/names.h"

typedef struct spans {
    pdb_slice package, type, function;
} spans;

bool pdb_cut_line_number(pdb_slice *text, int64_t *line) {
    const char *colon = memrchr(text->data, ':', text->size);
    int64_t number;
    if (!colon || colon == text->data || !pdb_parse_int(pdb_slice_between(colon + 1, text->data + text->size), &number))
        return false;
    *line = number > 0 ? number : 0;
    *text = pdb_slice_between(text->data, colon);
    return true;
}

/* The last `separator` outside all brackets, or NULL. C++ operators, whose brackets do not pair, end the search. */
static const char *last_outside(pdb_slice text, const char *separator) {
    const char *found = NULL, *end = pdb_end_of(text);
    size_t depth = 0;
    for (const char *at = text.data; at < end; at++) {
        pdb_slice rest = pdb_slice_between(at, end);
        if (!depth && *at == *separator && pdb_slice_starts(rest, separator))
            found = at;
        if (!depth && *at == ':' && pdb_slice_starts(rest, "::operator") && rest.size > 10 && strchr(" <>(-[", at[10]))
            break;
        if (*at == '<' || *at == '(' || *at == '[' || *at == '{')
            depth++;
        else if (depth && strchr(">)]}", *at) && !(*at == '>' && at[-1] == '-'))
            depth--;
    }
    return found;
}

/* Takes what follows the last separator off `text`; with no separator, all of it. */
static pdb_slice cut_last(pdb_slice *text, const char *separator) {
    const char *at = last_outside(*text, separator), *end = text->data + text->size;
    pdb_slice last = pdb_slice_between(at ? at + strlen(separator) : text->data, end);
    text->size = at ? (size_t)(at - text->data) : 0;
    return last;
}

/* Takes what precedes the first dot outside square brackets off `text`. */
static pdb_slice cut_first(pdb_slice *text) {
    size_t size = 0;
    for (int depth = 0; size < text->size && (depth > 0 || text->data[size] != '.'); size++)
        depth += (text->data[size] == '[') - (text->data[size] == ']');
    pdb_slice first = {text->data, size};
    *text = pdb_slice_between(text->data + size + (size < text->size), text->data + text->size);
    return first;
}

static pdb_slice before_any(pdb_slice text, const char *stops) {
    size_t size = 1;
    while (size < text.size && !strchr(stops, text.data[size]))
        size++;
    return (pdb_slice){text.data, size < text.size ? size : text.size};
}

static bool starts_upper(pdb_slice text) {
    return text.size && text.data[0] >= 'A' && text.data[0] <= 'Z';
}

/* `Class.method (file)`: the file stands for the package. */
static spans split_script(pdb_slice name, const char *open) {
    spans parts = {pdb_slice_between(open + 2, pdb_end_of(name) - 1), pdb_slice_between(name.data, open)};
    parts.function = cut_last(&parts.type, ".");
    int64_t line;
    for (int numbers = 0; numbers < 2 && pdb_slice_starts(parts.function, "(anonymous)"); numbers++)
        pdb_cut_line_number(&parts.package, &line);
    return parts;
}

/* Rust's `<path::Type<T> as Trait>` and `<path::Type>` stand for the type. */
static pdb_slice implementing_type(pdb_slice scope) {
    if (!pdb_slice_starts(scope, "<") || !pdb_slice_ends(scope, ">"))
        return scope;
    pdb_slice inner = {scope.data + 1, scope.size - 2};
    const char *as = last_outside(inner, " as ");
    return as ? pdb_slice_between(inner.data, as) : inner;
}

/* C++ and Rust. A scope is a type if it is capitalised or has template arguments; a closure stays with its function. */
static spans split_scoped(pdb_slice name) {
    pdb_slice scope = name, function = cut_last(&scope, "::");
    const char *end = pdb_end_of(name);
    for (int closures = 0; closures < 16 && scope.size && pdb_slice_starts(function, "{"); closures++)
        function = cut_last(&scope, "::");
    function = pdb_slice_between(function.data, end);
    if (!pdb_slice_starts(function, "operator") && !memchr(function.data, '{', function.size))
        function = before_any(function, "(<");
    /* A function template's name starts with its return type. */
    scope = implementing_type(scope);
    scope = cut_last(&scope, " ");
    pdb_slice package = scope, type = cut_last(&package, "::"), bare = before_any(type, "<");
    if (starts_upper(type) || bare.size < type.size)
        return (spans){package, bare, function};
    return (spans){scope, {0}, function};
}

/* The compiler's `func1`, `gowrap2`, `deferwrap1` and the `1` of `init.1` or `func1.1`. */
static bool is_go_closure(pdb_slice part) {
    while (part.size && pdb_is_digit(part.data[part.size - 1]))
        part.size--;
    return !part.size || pdb_slice_is(part, "func") || pdb_slice_is(part, "gowrap") || pdb_slice_is(part, "deferwrap");
}

/* `path/pkg.(*Type[...]).Method.func1`. Dots in the last element of a path are escaped, so its first dot ends it. */
static spans split_go(pdb_slice name) {
    const char *slash = last_outside(name, "/"), *end = pdb_end_of(name);
    pdb_slice rest = pdb_slice_between(slash ? slash : name.data, end), last = cut_first(&rest);
    spans parts = {pdb_slice_between(name.data, pdb_end_of(last)), {0}, rest};
    pdb_slice receiver = cut_first(&rest), after = rest;
    if (pdb_slice_starts(receiver, "(") || !is_go_closure(cut_first(&after))) {
        while (receiver.size && strchr("(*", receiver.data[0]))
            receiver.data++, receiver.size--;
        parts.type = before_any(receiver, "[)");
        parts.function = rest;
    } else if (!rest.size) {
        parts.function = before_any(receiver, "[");
    }
    return parts;
}

/* `java.util.Map.get`, `java/util/Map.get` or perf's `java/util/Map:.get`. False unless the class is capitalised. */
static bool split_java(pdb_slice name, spans *parts) {
    parts->package = before_any(name, "(");
    parts->function = cut_last(&parts->package, ".");
    parts->package.size -= pdb_slice_ends(parts->package, ":");
    const char *dot = last_outside(parts->package, "."), *slash = last_outside(parts->package, "/");
    parts->type = cut_last(&parts->package, slash && (!dot || slash > dot) ? "/" : ".");
    bool go_path = dot && slash;
    bool go_closure = parts->package.size && is_go_closure(parts->function);
    return (starts_upper(parts->type) || pdb_slice_starts(parts->type, "$")) && !go_path && !go_closure &&
           !memchr(parts->type.data, '[', parts->type.size) && !memchr(parts->package.data, '[', parts->package.size);
}

/* GCC's copies of a C function, such as `f.isra.0`, and the names of files. */
static bool is_plain_with_dots(const char *name) {
    static const char *const marks[] = {".isra.", ".constprop.", ".part.", ".lto_priv.", "@"};
    for (size_t index = 0; index < PDB_COUNT(marks); index++)
        if (strstr(name, marks[index]) && !strchr(name, '/'))
            return true;
    return *name == '[' || pdb_slice_ends(pdb_slice_of(name), ".cold") || pdb_slice_ends(pdb_slice_of(name), ".so");
}

/* .NET's `Namespace!Type.Method` */
static spans split_dotnet(pdb_slice name, const char *bang) {
    spans parts = {pdb_slice_between(name.data, bang), pdb_slice_between(bang + 1, pdb_end_of(name))};
    parts.function = cut_last(&parts.type, ".");
    return parts;
}

static spans split(const char *text) {
    pdb_slice name = pdb_slice_of(text);
    const char *open = pdb_slice_ends(name, ")") ? strstr(text, " (") : NULL;
    spans parts;
    if (open && (strpbrk(open, "./\\:") || open[2] == '<') && !strstr(open, "::"))
        return split_script(name, open);
    if (last_outside(name, "!") && !strstr(text, "::"))
        return split_dotnet(name, last_outside(name, "!"));
    if (last_outside(name, "::"))
        return split_scoped(name);
    if (!last_outside(name, ".") || is_plain_with_dots(text))
        return (spans){.function = name};
    return !strstr(text, ".(") && split_java(name, &parts) ? parts : split_go(name);
}

static const char *copy(pdb_pool *pool, pdb_slice part) {
    return part.size ? pdb_strndup(pool, part.data, part.size) : "";
}

pdb_name_parts pdb_split_name(pdb_pool *pool, const char *stable_name) {
    spans parts = split(stable_name);
    if (!parts.function.size)
        parts = (spans){.function = pdb_slice_of(stable_name)};
    return (pdb_name_parts){copy(pool, parts.package), copy(pool, parts.type), copy(pool, parts.function)};
}
