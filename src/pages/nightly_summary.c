/* The report's verdict, summary.json, and the index that src/web/index_page.js shows. */
#include "base/clock.h"
#include "pages/nightly.h"
#include "pages/palette.h"
#include "render/table.h"
#include <math.h>

enum { SUMMARY_HOTSPOTS = 5 };

double pdb_subject_change(const pdb_subject *subject) {
    double before = subject->base_cost ? pdb_cell_real(pdb_field_cell(subject->base_cost, "total")) : NAN;
    return (pdb_cell_real(pdb_field_cell(subject->cost, "total")) - before) / fabs(before);
}

static void put_costs(pdb_buffer *out, const pdb_subject *subject) {
    pdb_cell cost = pdb_field_cell(subject->cost, "total");
    pdb_cell before = subject->base_cost ? pdb_field_cell(subject->base_cost, "total") : PDB_NULL;
    pdb_put_member(out, "unit", pdb_field_cell(subject->cost, "unit"));
    pdb_put_member(out, "aggregate", pdb_field_cell(subject->cost, "aggregate"));
    pdb_put_member(out, "cost", cost);
    pdb_put_member(out, "base_cost", before);
    pdb_put_member(out, "change", pdb_real(pdb_subject_change(subject)));
    pdb_put_member(out, "profiles", pdb_field_cell(subject->cost, "profiles"));
    pdb_put_member(out, "base_profiles",
                   subject->base_cost ? pdb_field_cell(subject->base_cost, "profiles") : pdb_integer(0));
}

void pdb_put_subject(pdb_buffer *out, const pdb_subject *subject) {
    pdb_putc(out, '{');
    pdb_put_member(out, "service", pdb_text(subject->service));
    pdb_put_member(out, "metric", pdb_text(subject->metric));
    pdb_put_member(out, "page", pdb_text(subject->page));
    put_costs(out, subject);
    pdb_put_member(out, "last_time", pdb_time(pdb_last_measurement(subject)->time_ns));
    pdb_puts(out, ",\"categories\":[");
    for (size_t row = 0; row < subject->cost->row_count; row++)
        pdb_put_row(out, subject->cost, row);
    pdb_puts(out, "],\"top\":[");
    for (size_t row = 0; row < subject->hottest->row_count && row < SUMMARY_HOTSPOTS; row++)
        pdb_put_row(out, subject->hottest, row);
    pdb_putc(out, ']');
}

static const char *subjects_json(const pdb_nightly *report, bool with_trends) {
    pdb_buffer out = pdb_buffer_new(report->pool);
    pdb_putc(&out, '[');
    PDB_EACH (subject, report->subjects) {
        if (!subject->page)
            continue;
        pdb_put_comma(&out);
        pdb_put_subject(&out, subject);
        if (with_trends)
            pdb_putf(&out, ",\"trend\":%s,\"deploys\":%s", subject->trend, subject->deploys);
        pdb_putc(&out, '}');
    }
    pdb_putc(&out, ']');
    return out.data;
}

static const char *silent_json(const pdb_nightly *report) {
    pdb_buffer out = pdb_buffer_new(report->pool);
    pdb_putc(&out, '[');
    PDB_EACH (subject, report->silent) {
        pdb_put_comma(&out);
        pdb_putc(&out, '{');
        pdb_put_member(&out, "service", pdb_text((*subject)->service));
        pdb_put_member(&out, "last_time", pdb_time(pdb_last_measurement(*subject)->time_ns));
        pdb_putc(&out, '}');
    }
    pdb_putc(&out, ']');
    return out.data;
}

static bool is_about(const profdb_result *found, size_t row, const pdb_subject *subject) {
    return pdb_same(pdb_named_cell(found, row, "service").text, subject->service) &&
           pdb_same(pdb_named_cell(found, row, "metric").text, subject->metric);
}

void pdb_put_page_basics(pdb_buffer *out, const pdb_nightly *report, const pdb_subject *only) {
    const profdb_result *found = report->summary;
    pdb_put_member(out, "title", pdb_text(report->options.title));
    pdb_put_member(out, "from", pdb_time(report->window.from_ns));
    pdb_put_member(out, "to", pdb_time(report->window.to_ns));
    pdb_put_member(out, "base_from", pdb_time(report->base.from_ns));
    pdb_put_member(out, "base_to", pdb_time(report->base.to_ns));
    pdb_strings filters = pdb_filter_texts(out->pool, &report->selection);
    pdb_put_key(out, "filters");
    pdb_put_string_array(out, filters.items, filters.count);
    pdb_puts(out, ",\"category_colors\":[");
    for (size_t category = 0; category < PDB_DISTINCT_COLORS; category++)
        pdb_putf(out, "%s\"#%06x\"", category ? "," : "", pdb_category_color(category));
    pdb_puts(out, "],\"findings\":[");
    for (size_t row = 0; row < found->row_count; row++) {
        if (only && !is_about(found, row, only))
            continue;
        pdb_put_row(out, found, row);
        pdb_buffer_set_size(out, out->size - 1);
        pdb_putf(out, ",\"chart\":%s}", report->charts[row] ? report->charts[row] : "null");
    }
    pdb_putc(out, ']');
}

static void write_index_data(pdb_sink *sink, void *context) {
    static const char *const fields[] = {"verdict", "reason", "notice", "silent"};
    const pdb_nightly *report = context;
    pdb_buffer *out = &sink->text;
    pdb_putc(out, '{');
    pdb_put_page_basics(out, report, NULL);
    for (size_t at = 0; at < PDB_COUNT(fields); at++)
        pdb_put_member(out, fields[at], pdb_field_cell(report->summary, fields[at]));
    pdb_put_key(out, "warnings");
    pdb_put_string_array(out, report->summary->warnings.texts.items, report->summary->warnings.texts.count);
    pdb_putf(out, ",\"services\":%s}", subjects_json(report, true));
}

/* What to say if the window has no profiles, else NULL. */
static const char *note_end_of_data(const pdb_nightly *report) {
    int64_t last_ns = INT64_MIN;
    PDB_EACH (subject, report->subjects)
        last_ns = pdb_last_measurement(subject)->time_ns > last_ns ? pdb_last_measurement(subject)->time_ns : last_ns;
    pdb_result_set(report->summary, "suggested_to", PDB_NULL);
    if (last_ns >= report->window.from_ns)
        return NULL;
    if (last_ns == INT64_MIN)
        return pdb_format(report->pool, "there are no profiles before %s",
                          pdb_time_text(report->pool, report->window.to_ns));
    int64_t reaching_ns = pdb_step_start(last_ns, PDB_HOUR) + PDB_HOUR;
    pdb_result_set(report->summary, "suggested_to", pdb_time(reaching_ns));
    return pdb_format(report->pool, "the data ends at %s, before this report's window; to reach it, give --to %s",
                      pdb_time_text(report->pool, last_ns), pdb_time_text(report->pool, reaching_ns));
}

/* A regression outranks all else, and all is well only if every service has been heard from. */
static void settle_verdict(const pdb_nightly *report, const char *notice) {
    const char *verdict = pdb_field_cell(report->summary, "verdict").text, *doubt = notice;
    if (!doubt && report->silent.count) {
        pdb_strings names = {0};
        pdb_buffer text = pdb_buffer_new(report->pool);
        PDB_EACH (subject, report->silent)
            PDB_PUSH(report->pool, names, (*subject)->service);
        pdb_puts(&text, "the window has no profiles from ");
        pdb_put_choices(&text, pdb_strings_list(report->pool, &names), 5);
        doubt = text.data;
    }
    if (doubt && !pdb_same(verdict, "regression")) {
        pdb_result_set(report->summary, "verdict", pdb_text("unknown"));
        pdb_result_set(report->summary, "reason", pdb_text(doubt));
    }
}

static void complete_summary(const pdb_nightly *report) {
    profdb_result *summary = report->summary;
    pdb_result_set(summary, "from", pdb_time(report->window.from_ns));
    pdb_result_set(summary, "to", pdb_time(report->window.to_ns));
    pdb_result_set(summary, "base_from", pdb_time(report->base.from_ns));
    pdb_result_set(summary, "base_to", pdb_time(report->base.to_ns));
    pdb_result_set(summary, "history_from", pdb_time(report->history.from_ns));
    const char *notice = note_end_of_data(report);
    pdb_result_set(summary, "notice", pdb_text(notice));
    settle_verdict(report, notice);
    pdb_result_set(summary, "services", pdb_json(subjects_json(report, false)));
    pdb_result_set(summary, "silent", pdb_json(silent_json(report)));
}

void pdb_write_summaries(pdb_nightly *report) {
    static const char *const styles[] = {"page.css", "report.css", NULL};
    complete_summary(report);
    pdb_page index = {report->options.title, "index_page.js", styles, write_index_data, report};
    pdb_write_page(report->pool, pdb_folder_file(report->folder, "index.html"), index);

    pdb_sink sink = pdb_sink_new(report->pool, pdb_folder_file(report->folder, "summary.json"));
    pdb_write_json(&sink, report->summary);
    pdb_putc(&sink.text, '\n');
    pdb_sink_flush(&sink);
    pdb_write_summary_markdown(report, pdb_folder_file(report->folder, "summary.md"));
}
