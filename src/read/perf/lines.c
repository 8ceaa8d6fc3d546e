#include "read/perf/lines.h"

enum {
    MAX_WORDS = 24, /* up to the event's name */
    PERIOD_WIDTH = 10,
    ADDRESS_WIDTH = 16,
    MAX_PID = 1 << 22,
};

typedef struct words {
    pdb_slice line;
    pdb_slice items[MAX_WORDS];
    size_t count;
} words;

static inline bool next_word(pdb_slice *rest, pdb_slice *word) {
    const char *at = rest->data, *end = pdb_end_of(*rest);
    while (at < end && (unsigned char)*at <= ' ')
        at++;
    const char *start = at;
    while (at < end && (unsigned char)*at > ' ')
        at++;
    *word = pdb_slice_between(start, at);
    *rest = pdb_slice_between(at, end);
    return word->size > 0;
}

static size_t count_hex_digits(pdb_slice text) {
    size_t at = 0;
    while (at < text.size && (pdb_is_digit(text.data[at]) || (text.data[at] >= 'a' && text.data[at] <= 'f')))
        at++;
    return at;
}

static bool is_address(pdb_slice word) {
    return word.size && word.size <= ADDRESS_WIDTH && count_hex_digits(word) == word.size;
}

static bool is_number(pdb_slice word) {
    return pdb_take_digits(&word).size && !word.size;
}

/* -1 unless it is a number; INT64_MAX if it is too large. */
static int64_t parse_period(pdb_slice word) {
    uint64_t value = 0;
    for (size_t at = 0; at < word.size; at++) {
        if (!pdb_is_digit(word.data[at]))
            return -1;
        value = value * 10 + (uint64_t)(word.data[at] - '0');
    }
    if (word.size > 19 || value > INT64_MAX)
        return INT64_MAX;
    return (int64_t)value;
}

static bool is_id(pdb_slice word) {
    return is_number(word) || pdb_slice_is(word, "-1");
}

static bool split_ids(pdb_slice word, pdb_slice *pid, pdb_slice *tid) {
    const char *slash = memchr(word.data, '/', word.size);
    if (!slash || !is_id(pdb_slice_between(word.data, slash)) || !is_id(pdb_tail(word, slash + 1)))
        return false;
    *pid = pdb_slice_between(word.data, slash);
    *tid = pdb_tail(word, slash + 1);
    return true;
}

static bool is_cpu(pdb_slice word) {
    return word.size > 2 && word.data[0] == '[' && pdb_end_of(word)[-1] == ']' &&
           is_id((pdb_slice){word.data + 1, word.size - 2});
}

static bool ends_a_task(pdb_slice word) {
    pdb_slice pid, tid;
    return is_id(word) || is_cpu(word) || split_ids(word, &pid, &tid);
}

static bool consists_of(pdb_slice word, const char *characters) {
    for (size_t at = 0; at < word.size; at++)
        if (!strchr(characters, word.data[at]))
            return false;
    return true;
}

/* Reads `2338.683512:` backwards from its colon. Returns where it starts, or NULL. */
static const char *parse_time(const char *line, const char *colon, int64_t *time_ns) {
    const char *at = colon;
    uint64_t fraction = 0, seconds = 0;
    for (uint64_t place = 1; at > line && pdb_is_digit(at[-1]); place *= 10)
        fraction += place * (uint64_t)(*--at - '0');
    size_t places = (size_t)(colon - at);
    if (!places || places > 9 || at == line || *--at != '.')
        return NULL;
    const char *point = at;
    for (uint64_t place = 1; at > line && pdb_is_digit(at[-1]); place *= 10)
        seconds += place * (uint64_t)(*--at - '0');
    if (at == point || point - at > 11 || (at > line && !pdb_is_space(at[-1])))
        return NULL;
    *time_ns = pdb_perf_time_of(seconds, fraction, places);
    return at;
}

static void split_words(pdb_slice text, words *all) {
    all->line = text;
    for (all->count = 0; all->count < MAX_WORDS && next_word(&text, &all->items[all->count]);)
        all->count++;
}

/* With the spaces that pad it on the left. */
static size_t width_of(const words *all, size_t index) {
    return (size_t)(pdb_end_of(all->items[index]) - (index ? pdb_end_of(all->items[index - 1]) + 1 : all->line.data));
}

/* A command may hold a colon too ("tmux: server"), but then more of its name follows. */
static bool is_event(const words *all, size_t index) {
    pdb_slice word = all->items[index];
    return word.size > 1 && pdb_end_of(word)[-1] == ':' &&
           (index + 1 == all->count || (index && ends_a_task(all->items[index - 1])) ||
            memchr(word.data, ':', word.size - 1) ||
            (is_address(all->items[index + 1]) && width_of(all, index + 1) >= ADDRESS_WIDTH));
}

/* From the right, since only the command's name can hold spaces. */
pdb_perf_task pdb_perf_parse_task(pdb_slice text) {
    words all;
    split_words(text, &all);
    const pdb_slice *word = all.items;
    size_t count = all.count;
    pdb_perf_task task = {0};
    bool time_of_day = count >= 2 && word[count - 2].size == 10 && word[count - 2].data[4] == '-' &&
                       consists_of(word[count - 2], "0123456789-") && consists_of(word[count - 1], "0123456789:.");
    count -= time_of_day ? 2 : 0;
    bool mode = count >= 2 && word[count - 1].data[0] > '9' && consists_of(word[count - 1], "KUHGgMESp") &&
                ends_a_task(word[count - 2]);
    count -= mode;
    count -= count && is_cpu(word[count - 1]);
    if (count && is_id(word[count - 1]))
        task.tid = word[--count];
    else if (count && split_ids(word[count - 1], &task.pid, &task.tid))
        count--;
    if (count)
        task.comm = pdb_slice_between(word[0].data, pdb_end_of(word[count - 1]));
    return task;
}

/* With no time between them, a period differs from a thread's id by its place, width or size. */
static bool take_period(const words *all, size_t index, int64_t *period) {
    int64_t value = parse_period(all->items[index]);
    if (value < 0)
        return false;
    bool follows_task = index && !is_id(all->items[index - 1]) && ends_a_task(all->items[index - 1]);
    if (!follows_task && width_of(all, index) < PERIOD_WIDTH && value <= MAX_PID)
        return false;
    *period = value;
    return true;
}

/* The sampled address is the last of full width: a data address may precede it, and a branch's target follow. */
pdb_slice pdb_perf_find_frame(pdb_slice text) {
    pdb_slice frame = {text.data, 0}, rest = text, word;
    const char *end = pdb_end_of(text);
    for (const char *after = text.data; next_word(&rest, &word); after = rest.data) {
        if (frame.size && pdb_slice_is(word, "=>"))
            return pdb_slice_between(frame.data, after);
        bool first_of_three = after == text.data && end[-1] == ')' && pdb_slice_starts(text, " ") && word.size > 3;
        if ((rest.data - after > ADDRESS_WIDTH || first_of_three) && is_address(word))
            frame = pdb_slice_between(word.data, end);
    }
    return frame;
}

static void parse_after_time(pdb_slice rest, pdb_perf_header *header) {
    pdb_slice ahead = rest, word;
    if (!next_word(&ahead, &word))
        return;
    int64_t period = parse_period(word);
    if (period >= 0) {
        pdb_slice further = ahead, following;
        next_word(&further, &following);
        bool padded_as_address = ahead.data - rest.data > ADDRESS_WIDTH && !pdb_slice_ends(following, ":");
        if (!padded_as_address)
            header->period = period, rest = ahead, ahead = further, word = following;
    } else if (pdb_slice_starts(word, "PERF_RECORD_")) {
        header->record = word;
        return;
    }
    if (word.size > 1 && pdb_end_of(word)[-1] == ':') {
        header->event = (pdb_slice){word.data, word.size - 1};
        rest = ahead;
    }
    header->frame = pdb_perf_find_frame(rest);
}

static void parse_without_time(const words *all, pdb_perf_header *header) {
    size_t count = 0;
    for (; count < all->count; count++) {
        pdb_slice word = all->items[count];
        if (pdb_slice_starts(word, "PERF_RECORD_")) {
            header->record = word;
            return;
        }
        if (is_event(all, count)) {
            header->anchor = PDB_PERF_EVENT;
            header->event = (pdb_slice){word.data, word.size - 1};
            header->frame = pdb_perf_find_frame(pdb_tail(all->line, pdb_end_of(word)));
            break;
        }
        /* A command such as `dd` is padded to the same width, but an address has a space before it as well. */
        if (is_address(word) && width_of(all, count) >= ADDRESS_WIDTH + !count) {
            header->frame = pdb_perf_find_frame(pdb_tail(all->line, pdb_end_of(word) - ADDRESS_WIDTH - 1));
            break;
        }
    }
    count -= count && take_period(all, count - 1, &header->period);
    header->task = pdb_slice_between(all->line.data, count ? pdb_end_of(all->items[count - 1]) : all->line.data);
}

pdb_perf_header pdb_perf_parse_header(pdb_slice line) {
    pdb_perf_header header = {.period = -1};
    const char *end = pdb_end_of(line), *last = line.size < PDB_PERF_MAX_TASK ? end : line.data + PDB_PERF_MAX_TASK;
    for (const char *colon = line.data; (colon = memchr(colon, ':', (size_t)(last - colon))); colon++) {
        const char *time =
            colon + 1 == end || pdb_is_space(colon[1]) ? parse_time(line.data, colon, &header.time_ns) : NULL;
        if (time) {
            header.anchor = PDB_PERF_TIME;
            header.task = pdb_slice_between(line.data, time);
            parse_after_time(pdb_slice_between(colon + 1, end), &header);
            return header;
        }
    }
    words all;
    split_words(line, &all);
    parse_without_time(&all, &header);
    return header;
}

/* Faster than memmem here, which has a cost to start: each part begins with a space or a slash, and a line has few. */
static inline const char *find(pdb_slice text, const char *part) {
    for (const char *at = text.data; (at = memchr(at, part[0], (size_t)(pdb_end_of(text) - at))); at++)
        if (pdb_slice_starts(pdb_tail(text, at), part))
            return at;
    return NULL;
}

static pdb_slice without_trailer(pdb_slice text) {
    static const char *const marks[] = {" ABI:", " ilen: ", " insn: ", " IPC: "};
    if (!memchr(text.data, ':', text.size))
        return text;
    for (size_t index = 0; index < PDB_COUNT(marks); index++) {
        const char *mark = find(text, marks[index]);
        if (mark)
            text = pdb_slice_between(text.data, mark);
    }
    return text;
}

/* Takes the module off `text`, along with any fields after it. Symbols and paths both may hold parentheses. */
static pdb_slice take_module(pdb_slice *text) {
    const char *open = find(*text, " (/"), *end = pdb_end_of(*text);
    if (open || (open = find(*text, " (["))) {
        open++;
        const char *close = open;
        for (int depth = 0; close < end && (depth += (*close == '(') - (*close == ')'));)
            close++;
        end = close;
    } else if (pdb_slice_ends(*text, ")")) {
        open = --end;
        for (int depth = 0; open > text->data && (depth += (*open == ')') - (*open == '('));)
            open--;
        if (open == text->data || open[-1] != ' ')
            return pdb_slice_of("");
    } else {
        return pdb_slice_of("");
    }
    *text = pdb_slice_between(text->data, open);
    pdb_slice module = pdb_slice_between(open + 1, end);
    pdb_take_suffix(&module, " (deleted)");
    return module;
}

static pdb_slice without_offset(pdb_slice symbol) {
    const char *plus = memrchr(symbol.data, '+', symbol.size);
    if (!plus || !pdb_slice_starts(pdb_tail(symbol, plus), "+0x") || !is_address(pdb_tail(symbol, plus + 3)))
        return symbol;
    return pdb_slice_between(symbol.data, plus);
}

bool pdb_perf_parse_frame(pdb_slice line, pdb_perf_frame *frame) {
    pdb_slice address;
    *frame = (pdb_perf_frame){0};
    if (!next_word(&line, &address) || !is_address(address) || !pdb_parse_hex(address, &frame->address))
        return false;
    line = without_trailer(line);
    while (line.size && pdb_is_space(pdb_end_of(line)[-1]))
        line.size--;
    const char *build_id = pdb_slice_ends(line, ">") ? find(line, ") <") : NULL;
    if (build_id && build_id + 3 + count_hex_digits(pdb_tail(line, build_id + 3)) == pdb_end_of(line) - 1) {
        frame->build_id = pdb_slice_between(build_id + 3, pdb_end_of(line) - 1);
        line = pdb_slice_between(line.data, build_id + 1);
    }
    frame->inlined = pdb_take_suffix(&line, " (inlined)");
    if (!frame->inlined)
        frame->module = take_module(&line);
    if ((frame->unmapped = pdb_slice_is(frame->module, "[unknown]") || pdb_slice_is(frame->module, "unknown")))
        frame->module.size = 0;
    frame->symbol = without_offset(pdb_slice_trim(line));
    if (pdb_slice_is(frame->symbol, "[unknown]"))
        frame->symbol.size = 0;
    return true;
}

bool pdb_perf_parse_source(pdb_slice line, pdb_perf_source *source) {
    if (line.size < 3 || !pdb_slice_starts(line, "  ") || line.data[2] == ' ')
        return false;
    line = pdb_slice_trim(without_trailer(line));
    *source = (pdb_perf_source){.inlined = pdb_take_suffix(&line, " (inlined)")};
    const char *note = find(line, " (discriminator ");
    if (note)
        line = pdb_slice_between(line.data, note);
    const char *colon = memrchr(line.data, ':', line.size);
    pdb_slice number = pdb_tail(line, colon ? colon + 1 : line.data);
    if (colon && (pdb_slice_is(number, "?") || (is_number(number) && pdb_parse_int(number, &source->line)))) {
        source->file = pdb_slice_between(line.data, pdb_slice_starts(line, "??:") ? line.data : colon);
        return true;
    }
    /* With no debugging information: `module[address]` or `symbol+offset`. */
    return line.size && !memchr(line.data, ' ', line.size) &&
           (pdb_end_of(line)[-1] == ']' || memchr(line.data, '+', line.size));
}

size_t pdb_perf_address_end(pdb_slice line) {
    pdb_slice rest = line, word;
    return next_word(&rest, &word) && is_address(word) ? (size_t)(rest.data - line.data) : 0;
}

bool pdb_perf_is_trailer(pdb_slice line) {
    pdb_slice rest = line, word;
    if (!next_word(&rest, &word))
        return false;
    bool branch = pdb_is_space(line.data[0]) && (find(word, "/P/") || find(word, "/M/") || find(word, "/-/"));
    bool source_code = line.data[0] == '|' && line.size > 1 && pdb_is_digit(line.data[1]);
    return branch || source_code || !pdb_slice_trim(without_trailer(line)).size;
}
