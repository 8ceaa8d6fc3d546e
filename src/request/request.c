/* The registry of reports, and options set by name from text. */
#include "request/request.h"

#include "base/clock.h"
#include "base/number.h"
#include <math.h>

#define REPORT(name) extern const pdb_report pdb_report_##name;
#include "reports.inc"
#undef REPORT

#define REPORT(name) &pdb_report_##name,
static const pdb_report *const reports[] = {
#include "reports.inc"
    NULL};

const pdb_report *pdb_report_at(size_t index) {
    return index < PDB_COUNT(reports) ? reports[index] : NULL;
}

const pdb_report *pdb_report_named(const char *name) {
    const pdb_report *const *report = reports;
    while (*report && !pdb_same((*report)->about.name, name))
        report++;
    return *report;
}

const profdb_report *profdb_report_at(size_t index) {
    return (const profdb_report *)pdb_report_at(index);
}

const profdb_report *profdb_report_named(const char *name) {
    return (const profdb_report *)pdb_report_named(name);
}

typedef struct setting {
    const pdb_parameter *parameter;
    profdb_parameter shown; /* what the public API shows of it */
    void *field;
    bool given;
    pdb_strings texts;
    pdb_ids ids;
} setting;

struct profdb_request {
    pdb_pool *pool;
    const pdb_report *report;
    profdb_selection selection;
    void *options;
    PDB_ARRAY(setting) settings;
};

static setting *find(const profdb_request *request, const char *name) {
    PDB_EACH (candidate, request->settings) {
        const char *known = candidate->parameter->name, *given = name;
        while (*known && (*known == *given || (*known == '-' && *given == '_')))
            known++, given++;
        if (!*known && !*given)
            return candidate;
    }
    return NULL;
}

void pdb_request_add_one(profdb_request *request, const pdb_parameter *parameter, void *options) {
    setting fresh = {.parameter = parameter,
                     .shown = {.name = parameter->name,
                               .kind = parameter->kind,
                               .placeholder = parameter->placeholder,
                               .help = parameter->help,
                               .choices = parameter->choices},
                     .field = (char *)options + parameter->offset};
    setting *earlier = find(request, parameter->name);
    if (earlier)
        *earlier = fresh;
    else
        PDB_PUSH(request->pool, request->settings, fresh);
}

void pdb_request_add(profdb_request *request, const pdb_parameter *parameters, void *options) {
    for (; parameters && parameters->name; parameters++)
        pdb_request_add_one(request, parameters, options);
}

void *pdb_request_add_report(profdb_request *request, const pdb_report *report) {
    request->report = report;
    request->options = pdb_alloc(request->pool, 1, report->options_size);
    *(size_t *)request->options = report->options_size;
    pdb_request_add(request, report->parameters, request->options);
    return request->options;
}

profdb_request *pdb_request_new(pdb_pool *pool, const pdb_report *report) {
    pdb_pool *own = pdb_pool_new(pool);
    profdb_request *made = PDB_NEW(own, profdb_request, 1);
    *made = (profdb_request){.pool = own, .selection.size = sizeof made->selection};
    if (report) {
        pdb_request_add(made, pdb_selection_parameters, &made->selection);
        pdb_request_add_report(made, report);
    }
    return made;
}

profdb_selection *pdb_request_selection(profdb_request *request) {
    return &request->selection;
}

int profdb_request_new(const profdb_report *report, profdb_request **request, profdb_error *error) {
    PDB_TRY(trap, error);
    *request = pdb_request_new(trap.pool, (const pdb_report *)report);
    pdb_pool_move((*request)->pool, NULL);
    return pdb_trap_leave(&trap);
}

const profdb_parameter *profdb_request_parameter(const profdb_request *request, size_t index) {
    return index < request->settings.count ? &request->settings.items[index].shown : NULL;
}

const pdb_parameter *pdb_request_parameter(const profdb_request *request, size_t index) {
    return index < request->settings.count ? request->settings.items[index].parameter : NULL;
}

const pdb_parameter *pdb_request_find(const profdb_request *request, const char *name) {
    const setting *found = find(request, name);
    return found ? found->parameter : NULL;
}

const char *const *pdb_request_names(pdb_pool *pool, const profdb_request *request) {
    pdb_strings names = {0};
    PDB_EACH (known, request->settings)
        PDB_PUSH(pool, names, known->parameter->name);
    return pdb_strings_list(pool, &names);
}

/* The parameter as the current front words it. */
static const char *worded(const pdb_parameter *parameter) {
    pdb_pool *scratch = pdb_scratch();
    return pdb_strdup(scratch, PDB_REWORD(pdb_format(scratch, "--%s", parameter->name)));
}

_Noreturn static void fail_value(const pdb_parameter *parameter, const char *value, const char *wanted) {
    pdb_fail(PROFDB_USAGE, "%s takes %s, not '%.80s'", worded(parameter), wanted, value);
}

static bool flag_from(const pdb_parameter *parameter, const char *value) {
    static const char *const spellings[] = {"0", "false", "", "1", "true", NULL};
    int index = pdb_index_of(value ? value : "", spellings);
    if (index < 0)
        fail_value(parameter, value, "true or false");
    return index >= 2;
}

static int64_t count_from(const pdb_parameter *parameter, const char *value) {
    int64_t count;
    if (!pdb_parse_int(pdb_slice_trim(pdb_slice_of(value)), &count) || count < 0)
        fail_value(parameter, value, "a whole number, 0 or more");
    return count;
}

static double number_from(const pdb_parameter *parameter, const char *value) {
    pdb_slice text = pdb_slice_trim(pdb_slice_of(value));
    const char *slash = memchr(text.data, '/', text.size);
    double number = NAN, divisor = 1;
    if (slash) {
        if (!pdb_parse_double(pdb_tail(text, slash + 1), &divisor) || divisor < 0)
            divisor = NAN;
        text = pdb_slice_between(text.data, slash);
    } else if (pdb_slice_ends(text, "%")) {
        text.size--;
        divisor = 100;
    }
    bool positive = parameter->kind == PROFDB_KIND_POSITIVE;
    if (!pdb_parse_double(text, &number) || !isfinite(number /= divisor) || number < 0 || (positive && number == 0))
        fail_value(parameter, value,
                   positive ? "a number above 0, such as 0.25, 25% or 1/4" : "a number such as 0, 0.25, 25% or 1/4");
    return number;
}

static int64_t duration_from(const pdb_parameter *parameter, const char *value) {
    int64_t duration = pdb_duration_from(value, worded(parameter));
    if (duration <= 0)
        fail_value(parameter, value, "a duration above 0");
    return duration;
}

static int64_t size_from(const pdb_parameter *parameter, const char *value) {
    int64_t size;
    if (profdb_parse_size(value, &size, NULL) < 0 || size <= 0)
        fail_value(parameter, value, "a size above 0, such as 4096, 512M or 10G");
    return size;
}

static int choice_from(pdb_pool *scratch, const pdb_parameter *parameter, const char *value) {
    int index = *value ? pdb_index_of(value, parameter->choices) : -1;
    if (index >= 0)
        return index;
    pdb_strings named = {0};
    for (const char *const *choice = parameter->choices; *choice; choice++)
        if (**choice)
            PDB_PUSH(scratch, named, *choice);
    pdb_fail_unknown(scratch, PROFDB_USAGE, worded(parameter), value, pdb_strings_list(scratch, &named));
}

/* All ids are parsed, and room is reserved, before the list changes. So a failure leaves it as it was. */
static void add_ids(pdb_pool *pool, pdb_pool *scratch, setting *target, const char *value) {
    pdb_ids fresh = {0};
    for (pdb_slice rest = pdb_slice_of(value), part; pdb_slice_cut(&rest, ',', &part);) {
        int64_t id;
        if (!pdb_parse_int(pdb_slice_trim(part), &id) || id <= 0)
            fail_value(target->parameter, value, "ids such as 7 or 7,8,12");
        PDB_PUSH(scratch, fresh, id);
    }
    PDB_RESERVE(pool, target->ids, fresh.count + 1);
    PDB_EACH (id, fresh)
        target->ids.items[target->ids.count++] = *id;
    target->ids.items[target->ids.count] = 0;
    *(const int64_t **)target->field = target->ids.items;
}

static void add_text(pdb_pool *pool, setting *target, const char *value) {
    const char *copy = pdb_strdup(pool, value);
    PDB_RESERVE(pool, target->texts, 2);
    target->texts.items[target->texts.count++] = copy;
    *(const char *const **)target->field = pdb_strings_list(pool, &target->texts);
}

static void assign(pdb_pool *pool, pdb_pool *scratch, setting *target, const char *value) {
    const pdb_parameter *parameter = target->parameter;
    switch (parameter->kind) {
    case PROFDB_KIND_FLAG:
        *(bool *)target->field = flag_from(parameter, value);
        break;
    case PROFDB_KIND_TEXT:
        *(const char **)target->field = pdb_strdup(pool, value);
        break;
    case PROFDB_KIND_LIST:
        add_text(pool, target, value);
        break;
    case PROFDB_KIND_IDS:
        add_ids(pool, scratch, target, value);
        break;
    case PROFDB_KIND_COUNT:
        *(int64_t *)target->field = count_from(parameter, value);
        break;
    case PROFDB_KIND_NUMBER:
    case PROFDB_KIND_POSITIVE:
        *(double *)target->field = number_from(parameter, value);
        break;
    case PROFDB_KIND_DURATION:
        *(int64_t *)target->field = duration_from(parameter, value);
        break;
    case PROFDB_KIND_SIZE:
        *(int64_t *)target->field = size_from(parameter, value);
        break;
    case PROFDB_KIND_CHOICE:
        *(int *)target->field = choice_from(scratch, parameter, value);
        break;
    }
}

void pdb_request_set(profdb_request *request, const char *name, const char *value) {
    pdb_pool *scratch = pdb_scratch();
    setting *target = find(request, name);
    if (!target)
        pdb_fail_unknown(scratch, PROFDB_USAGE, "option", name, pdb_request_names(scratch, request));
    profdb_kind kind = target->parameter->kind;
    if (target->given && kind != PROFDB_KIND_LIST && kind != PROFDB_KIND_IDS)
        pdb_fail(PROFDB_USAGE, "%s can be given only once", worded(target->parameter));
    if (!value && kind != PROFDB_KIND_FLAG)
        pdb_fail(PROFDB_USAGE, "%s needs a value", worded(target->parameter));
    assign(request->pool, scratch, target, value);
    target->given = true;
    pdb_pool_free(scratch);
}

int profdb_request_set(profdb_request *request, const char *name, const char *value, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_request_set(request, name, value);
    return pdb_trap_leave(&trap);
}

void pdb_request_set_table_defaults(profdb_request *request) {
    PDB_EACH (each, request->settings)
        if (each->parameter->table_default && !each->given)
            pdb_request_set(request, each->parameter->name, each->parameter->table_default);
}

bool pdb_request_has(const profdb_request *request, const char *name) {
    const setting *found = find(request, name);
    return found && found->given;
}

int profdb_request_run(profdb *db, const profdb_request *request, profdb_result **result, profdb_error *error) {
    if (request->report)
        return request->report->run(db, &request->selection, request->options, result, error);
    PDB_TRY(trap, error);
    pdb_fail(PROFDB_USAGE, "the request was made without a report, so there is nothing to run");
}

void profdb_request_free(profdb_request *request) {
    if (request)
        pdb_pool_free(request->pool);
}
