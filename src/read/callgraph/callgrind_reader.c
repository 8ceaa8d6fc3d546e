/* The Callgrind format, as Valgrind's Callgrind and Cachegrind, Xdebug and others write it. */
#include "base/units.h"
#include "read/callgraph/callgrind.h"
#include "read/reader.h"

enum { MAX_POSITIONS = 3 };

/* `(7) name` gives a name a number, and `(7)` stands for it from then on. */
typedef struct names {
    pdb_map numbers;
    pdb_indexes texts;
} names;

/* Each is an index into the parser's `texts`. */
typedef struct place {
    uint32_t object, file, name;
} place;

typedef struct event {
    uint32_t metric;
    int64_t factor;
    pdb_int128 sum; /* of this part's own costs */
} event;

typedef struct parser {
    pdb_reading *reading;
    pdb_call_graph graph;
    pdb_interner texts, places;
    PDB_ARRAY(pdb_context) contexts; /* by function */
    pdb_cost_lines lines;            /* only Xdebug's */
    names objects, files, functions;
    bool valgrind, xdebug, has_other_costs, unfinished;
    const char *system_time_unit;

    event events[PDB_GRAPH_MAX_METRICS];
    size_t event_count, position_count, line_column;
    uint64_t positions[MAX_POSITIONS];

    place here, target;        /* the target's parts are PDB_NONE until they are given */
    uint32_t source;           /* the file of the lines, which for inlined code is not the function's */
    uint32_t function, callee; /* the callee is PDB_NONE unless the next costs are a call's */
} parser;

static const place no_target = {PDB_NONE, PDB_NONE, PDB_NONE};

static int64_t number_of(pdb_slice word) {
    int64_t number;
    uint64_t bits;
    if (pdb_parse_0x(word, &bits))
        return (int64_t)bits;
    if (pdb_slice_is(word, "."))
        return 0;
    if (!pdb_parse_int(word, &number))
        pdb_fail(PROFDB_BAD_INPUT, "'%.*s' is not a whole number below 2^63", PDB_SHOW(word));
    return number;
}

static uint32_t read_name(parser *self, names *known, pdb_slice text) {
    text = pdb_slice_trim(text);
    pdb_slice digits;
    if (text.size < 2 || text.data[0] != '(' || !pdb_is_digit(text.data[1]))
        return pdb_intern(&self->texts, text.data, text.size);
    text = pdb_slice_after(text, 1);
    pdb_slice_cut(&text, ')', &digits);
    size_t at = pdb_map_index(&known->numbers, (uint64_t)number_of(digits), known->texts.count);
    if (at == known->texts.count) {
        if (!text.size)
            pdb_fail(PROFDB_BAD_INPUT, "no earlier line gives (%.*s) a name", PDB_SHOW(digits));
        PDB_PUSH(self->graph.pool, known->texts, 0);
    }
    if (text.size) {
        text = pdb_slice_trim(text);
        known->texts.items[at] = pdb_intern(&self->texts, text.data, text.size);
    }
    return known->texts.items[at];
}

static pdb_string_index path_of(parser *self, uint32_t text) {
    pdb_slice path = self->texts.keys.items[text];
    bool unknown = pdb_slice_is(path, "???") || pdb_slice_is(path, "php:internal");
    return unknown ? 0 : pdb_recording_string(self->graph.recording, path);
}

static uint32_t function_at(parser *self, place where) {
    uint32_t index = pdb_intern(&self->places, &where, sizeof where);
    if (index < self->contexts.count)
        return index;
    pdb_slice text = self->texts.keys.items[where.name];
    pdb_context context = self->valgrind ? pdb_context_of(text) : (pdb_context){text, pdb_slice_of("")};
    pdb_frame frame = {.file = path_of(self, where.file), .module = path_of(self, where.object)};
    if (!pdb_slice_is(context.name, "???") && !pdb_parse_0x(context.name, &frame.address))
        frame.name = pdb_recording_string(self->graph.recording, context.name);
    PDB_PUSH(self->graph.pool, self->contexts, context);
    PDB_PUSH(self->graph.pool, self->graph.functions,
             (pdb_graph_function){.frame = frame, .recursive = context.nested});
    return index;
}

static event event_named(parser *self, pdb_slice word) {
    static const struct {
        const char *event, *type, *sample, *unit;
        int64_t factor;
    } known[] = {
        {"Ir", "cpu", "instructions", "count", 1},
        {"Time_(10ns)", "wall", "wall", "ns", 10},
        {"Time_(µs)", "wall", "wall", "ns", 1000},
        {"Memory_(bytes)", "heap", "growth", "bytes", 1},
    };
    pdb_recording *recording = self->graph.recording;
    const char *name = pdb_valid_copy(self->graph.pool, word);
    if (self->xdebug) /* its version 2 gives no units */
        name = pdb_same(name, "Time") ? "Time_(µs)" : pdb_same(name, "Memory") ? "Memory_(bytes)" : name;
    for (size_t at = 0; at < PDB_COUNT(known); at++)
        if (pdb_same(name, known[at].event))
            return (event){pdb_recording_metric(recording, known[at].type, known[at].sample, known[at].unit),
                           known[at].factor};
    if (pdb_same(name, "sysTime") || pdb_same(name, "sysCpuTime"))
        return (event){pdb_recording_metric(recording, "callgrind", name, self->system_time_unit), 1};
    /* Converters name an event by its unit, as `ns`, or put that in brackets, as `cpu(ms)`. */
    pdb_slice unit = word, sample;
    pdb_slice_cut(&unit, '(', &sample);
    if (sample.size && pdb_take_suffix(&unit, ")")) {
        pdb_take_suffix(&sample, "_");
        return (event){pdb_recording_metric(recording, NULL, pdb_valid_copy(self->graph.pool, sample),
                                            pdb_valid_copy(self->graph.pool, unit)),
                       1};
    }
    bool is_time = strlen(name) > 1 && pdb_same(pdb_unit_from(name).name, "nanoseconds");
    return (event){pdb_recording_metric(recording, "callgrind", is_time ? "time" : name, is_time ? name : "count"), 1};
}

static void warn_if_unfinished(parser *self) {
    if (self->unfinished)
        pdb_warn_of_truncation(self->reading, "it lacks the totals that end such a file");
}

static void read_events(parser *self, pdb_slice rest) {
    self->event_count = 0;
    uint64_t seen = 0;
    for (pdb_slice word; (word = pdb_take_word(&rest)).size;) {
        event it = event_named(self, word);
        if (it.metric >= PDB_GRAPH_MAX_METRICS)
            pdb_fail(PROFDB_LIMIT, "there are more than %d events", PDB_GRAPH_MAX_METRICS);
        if (seen >> it.metric & 1)
            pdb_fail(PROFDB_BAD_INPUT, "it names the event '%.*s' twice", PDB_SHOW(word));
        seen |= UINT64_C(1) << it.metric;
        self->events[self->event_count++] = it;
    }
    warn_if_unfinished(self);
    self->unfinished = self->valgrind || self->xdebug;
}

static void read_positions(parser *self, pdb_slice rest) {
    self->position_count = 0;
    self->line_column = MAX_POSITIONS;
    for (pdb_slice word; (word = pdb_take_word(&rest)).size; self->position_count++) {
        if (self->position_count == MAX_POSITIONS)
            pdb_fail(PROFDB_BAD_INPUT, "it names more positions than instr, bb and line");
        if (pdb_slice_is(word, "line"))
            self->line_column = self->position_count;
    }
}

static void check_totals(parser *self, pdb_slice rest) {
    char sum[PDB_NUMBER_SIZE];
    for (event *it = self->events; it < self->events + self->event_count; it++) {
        pdb_slice word = pdb_take_word(&rest);
        if (word.size && number_of(word) != it->sum)
            pdb_fail(PROFDB_BAD_INPUT, "it gives a total of %.*s, but the costs before it add up to %s", PDB_SHOW(word),
                     pdb_format_decimal(it->sum, 0, sum));
        it->sum = 0;
    }
    self->unfinished = false;
}

static void read_header(parser *self, pdb_slice key, pdb_slice value) {
    if (pdb_slice_is(key, "creator")) {
        self->valgrind = pdb_slice_starts(value, "callgrind-");
        self->xdebug = pdb_slice_starts(value, "xdebug");
    } else if (pdb_slice_is(key, "event") && pdb_slice_starts(value, "sysTime")) {
        self->system_time_unit = pdb_slice_ends(value, "ns)") ? "ns" : pdb_slice_ends(value, "us)") ? "us" : "ms";
    } else if (pdb_slice_is(key, "events")) {
        read_events(self, value);
    } else if (pdb_slice_is(key, "positions")) {
        read_positions(self, value);
    } else if (pdb_slice_is(key, "totals") && self->valgrind) {
        check_totals(self, value);
    } else if (pdb_slice_is(key, "summary") && self->xdebug) {
        self->unfinished = false;
    }
}

static void read_call(parser *self) {
    place *target = &self->target;
    if (target->name == PDB_NONE)
        pdb_fail(PROFDB_BAD_INPUT, "no cfn= line says which function is called");
    self->callee = function_at(self, (place){target->object == PDB_NONE ? self->here.object : target->object,
                                             target->file == PDB_NONE ? self->source : target->file, target->name});
    target->object = target->file = PDB_NONE;
}

static bool read_specification(parser *self, pdb_slice key, pdb_slice value) {
    if (pdb_slice_is(key, "fn")) {
        self->here.name = read_name(self, &self->functions, value);
        self->source = self->here.file;
        self->function = function_at(self, self->here);
        self->target = no_target;
    } else if (pdb_slice_is(key, "fl")) {
        self->source = self->here.file = read_name(self, &self->files, value);
    } else if (pdb_slice_is(key, "fi") || pdb_slice_is(key, "fe")) {
        self->source = read_name(self, &self->files, value);
    } else if (pdb_slice_is(key, "ob")) {
        self->here.object = read_name(self, &self->objects, value);
    } else if (pdb_slice_is(key, "cfn")) {
        self->target.name = read_name(self, &self->functions, value);
    } else if (pdb_slice_is(key, "cfi") || pdb_slice_is(key, "cfl")) {
        self->target.file = read_name(self, &self->files, value);
    } else if (pdb_slice_is(key, "cob")) {
        self->target.object = read_name(self, &self->objects, value);
    } else if (pdb_slice_is(key, "calls")) {
        read_call(self);
    } else if (pdb_slice_is(key, "jfi") || pdb_slice_is(key, "jfn")) {
        read_name(self, pdb_slice_is(key, "jfi") ? &self->files : &self->functions, value);
    } else {
        return pdb_slice_is(key, "jump") || pdb_slice_is(key, "jcnd");
    }
    return true;
}

/* The line in the function's own file, or 0. */
static int64_t read_position(parser *self, pdb_slice *rest) {
    for (uint64_t *it = self->positions; it < self->positions + self->position_count; it++) {
        pdb_slice word = pdb_take_word(rest);
        if (pdb_slice_take(&word, "+"))
            *it += (uint64_t)number_of(word);
        else if (pdb_slice_take(&word, "-"))
            *it -= (uint64_t)number_of(word);
        else if (!pdb_slice_is(word, "*"))
            *it = (uint64_t)number_of(word);
    }
    bool known = self->line_column < self->position_count && self->source == self->here.file &&
                 self->graph.functions.items[self->function].frame.file;
    return known && self->positions[self->line_column] <= INT32_MAX ? (int64_t)self->positions[self->line_column] : 0;
}

static void read_costs(parser *self, pdb_slice rest) {
    if (!self->event_count || self->function == PDB_NONE)
        pdb_fail(PROFDB_BAD_INPUT, "costs come before any %s line", self->event_count ? "fn=" : "events:");
    uint32_t arc = pdb_graph_arc(&self->graph, self->function, read_position(self, &rest), self->callee);
    pdb_cost_line line = {arc};
    event *it = self->events;
    for (pdb_slice word; (word = pdb_take_word(&rest)).size; it++) {
        if (it == self->events + self->event_count)
            pdb_fail(PROFDB_BAD_INPUT, "it has more costs than the events: line names");
        pdb_int128 cost = number_of(word);
        it->sum += self->callee == PDB_NONE ? cost : 0;
        pdb_graph_add_cost(&self->graph, arc, it->metric, cost * it->factor);
        if (it->metric < PDB_INVOCATION_METRICS)
            line.costs[it->metric] = (int64_t)(cost * it->factor);
    }
    if (self->xdebug)
        PDB_PUSH(self->graph.pool, self->lines, line);
    self->has_other_costs |= !self->xdebug;
    self->callee = PDB_NONE;
}

/* Takes `key:` or `key=` off the line, and returns the sign; else 0. */
static char cut_key(pdb_slice *line, pdb_slice *key) {
    *key = (pdb_slice){line->data, 0};
    while (key->size < line->size && line->data[key->size] >= 'a' && line->data[key->size] <= 'z')
        key->size++;
    if (!key->size || key->size == line->size || (line->data[key->size] != ':' && line->data[key->size] != '='))
        return 0;
    *line = pdb_slice_trim(pdb_slice_after(*line, key->size + 1));
    return key->data[key->size];
}

/* Xdebug puts a row of equals signs before each run that it appends. */
static bool is_blank_or_comment(pdb_slice line) {
    return !line.size || line.data[0] == '#' || pdb_slice_starts(line, "====");
}

static void read_line(parser *self, pdb_slice line) {
    pdb_slice key, value = line;
    if (pdb_is_digit(line.data[0]) || line.data[0] == '+' || line.data[0] == '-' || line.data[0] == '*') {
        read_costs(self, line);
        return;
    }
    if (self->callee != PDB_NONE)
        pdb_fail(PROFDB_BAD_INPUT, "the calls= line before it has no costs");
    char sign = cut_key(&value, &key);
    if (sign == ':')
        read_header(self, key, value);
    else if (!sign || !read_specification(self, key, value))
        pdb_reading_bad_line(self->reading, line, "it is no line of the Callgrind format");
}

/* Tells each `f'2` which function is its `f`. */
static void link_nested_calls(parser *self) {
    for (size_t at = 0; at < self->contexts.count; at++) {
        const pdb_context *context = &self->contexts.items[at];
        place where = *(const place *)self->places.keys.items[at].data;
        where.name = pdb_interned(&self->texts, context->name.data, context->name.size);
        uint32_t outer = pdb_interned(&self->places, &where, sizeof where);
        self->graph.functions.items[at].outer = context->nested && outer != PDB_NONE ? outer + 1 : 0;
    }
}

static void read_callgrind(pdb_reading *reading) {
    pdb_pool *pool = reading->scratch;
    parser self = {.reading = reading,
                   .graph = {.recording = reading->recording, .pool = pool, .arc_keys = {.pool = pool}},
                   .texts = {.pool = pool},
                   .places = {.pool = pool},
                   .objects = {{.pool = pool}},
                   .files = {{.pool = pool}},
                   .functions = {{.pool = pool}},
                   .system_time_unit = "ms",
                   .position_count = 1,
                   .target = no_target,
                   .function = PDB_NONE,
                   .callee = PDB_NONE};
    pdb_intern(&self.texts, "", 0);
    for (pdb_slice line; pdb_input_line(reading->input, &line);)
        if (!is_blank_or_comment(line = pdb_slice_trim(pdb_without_bom(line))))
            read_line(&self, line);
    reading->input->line = 0;
    if (!self.event_count)
        pdb_fail(PROFDB_BAD_INPUT, "it has no events: line");
    warn_if_unfinished(&self);
    if (!self.has_other_costs && pdb_add_invocation_stacks(&self.graph, &self.lines))
        return;
    link_nested_calls(&self);
    if (!pdb_add_context_stacks(&self.graph, self.contexts.items))
        pdb_graph_estimate_stacks(&self.graph);
}

/* Its first line is optional, so this looks for a header with events, and then a function. */
static pdb_certainty detect(const pdb_head *head) {
    bool has_events = false;
    int others = 0;
    for (pdb_slice rest = head->text, line, key; others < 8 && pdb_slice_cut(&rest, '\n', &line);) {
        line = pdb_slice_trim(line);
        if (pdb_slice_is(line, "# callgrind format") || pdb_slice_starts(line, "creator: xdebug"))
            return PDB_CERTAIN;
        if (is_blank_or_comment(line))
            continue;
        char sign = cut_key(&line, &key);
        if (sign == '=' && has_events && (pdb_slice_is(key, "fl") || pdb_slice_is(key, "fn")))
            return PDB_CERTAIN;
        has_events |= sign == ':' && pdb_slice_is(key, "events");
        others += !sign;
    }
    return PDB_NO;
}

const pdb_reader pdb_reader_callgrind = {
    .name = "callgrind",
    .summary = "Callgrind files, from Valgrind and Xdebug",
    .text = true,
    .detect = detect,
    .read = read_callgrind,
};
