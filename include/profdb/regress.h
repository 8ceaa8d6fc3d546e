/* Comparing two selections, and finding lasting changes in a history. docs/regressions.md gives the method and every
 * key.
 *
 * Both results have a `verdict` field: "regression" (`--check` exits 3), "unknown" (a suspect, too little data, or a
 * silent service; it exits 4) or "ok". The `reason` field says why, in a sentence. `suspects` lists the large changes
 * that are not proven, and `detectable` and `detectable_large` say what could have been missed. */
#ifndef PROFDB_REGRESS_H
#define PROFDB_REGRESS_H

#include "request.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct profdb_diff_options {
    size_t size;
    profdb_base base;
    bool absolute;       /* compare values instead of shares; the selection's `rate` and `per_work` imply it */
    bool shares;         /* compare shares even if every profile has its work */
    int64_t limit;       /* 0 is all */
    profdb_sort sort;    /* by the size of the change in self or in total, after the causes */
    double min_change;   /* as for profdb_regress */
    double min_share;    /* as for profdb_regress */
    bool tree;           /* the differential tree, instead of a row for each function */
    bool invert;         /* of the tree */
    double min_fraction; /* of the tree */
    const profdb_selection *base_selection; /* in place of `base`: see profdb_base */
} profdb_diff_options;

/* Fields: those of every report, for the selection; base_profiles, base_total, base_first_time, base_last_time;
 * measure ("share" or "value"), method ("spread", "sampling" or "none"), regressions, verdict, reason; settled
 * (null unless the runs were made in pairs).
 *
 * Columns: name, file, line; status ("new", "vanished", "grew", "shrank", "unproven", "noise", or null with no method);
 * cause ("regression", "improvement", "moved" or null); base_self, self, base_total, total, and each of those with
 * _share; in the measure, self_change and total_change, each with _low and _high; ratio; confidence; significant.
 *
 * A tree's columns: id, parent, depth, name, file, line, base_self, self, base_total, total, change. */
PROFDB_API int profdb_diff(profdb *db, const profdb_selection *selection, const profdb_diff_options *options,
                           profdb_result **result, profdb_error *error);

typedef struct profdb_regress_options {
    size_t size;
    double min_change;         /* the smallest change to report, as a part of the function's cost; default 0.05 */
    double min_share;          /* and as a part of the service's; default 0.0002 */
    bool improvements;         /* also report what got better */
    const char *version_label; /* default: "version", else `order_by` */
    const char *order_by;      /* order by this label's values, as versions are ordered, instead of by time */
    const char *by;            /* comma-separated labels whose values each have a history of their own */
    const char *known_json;    /* the text of an earlier result; its findings don't count towards the verdict */
} profdb_regress_options;

/* Without a metric in the selection, it looks at each service's metrics but for those that repeat another.
 *
 * Fields: metric, unit and aggregate (null unless one metric was searched), profiles, total, first_time, last_time,
 * findings, regressions (those not known), verdict, reason, and histories: a JSON array of {service, metric, group,
 * profiles, first_time, last_time, status ("searched", "too_little_data", "silent" or "retired"), detectable}.
 *
 * Columns, a row for each finding, regressions first and the largest first:
 *   id, service, metric, group     `group` is a JSON object of the `by` labels
 *   function                       null for the whole service
 *   change                         "step", "growth" or "service"
 *   direction                      "regression" or "improvement"
 *   time, earliest, latest         of the first profile with the change, and the range that it may lie in
 *   version, last_good_version     the same, unless `deploy` is true
 *   rank, last_good_rank           the values of the `order_by` label
 *   measure, before, after, ratio  `measure` is "share", "rate", "work" or "level"; all but shares are in `unit`
 *   share_before, share_after
 *   cost_before, cost_after, cost  in `unit`, such as cores for one instance; `cost` is what the change adds
 *   confidence, score, profiles_before, profiles_after
 *   part, callee                   what of the function changed: its "total", its "self", or its "call" of `callee`
 *   path, alike                    JSON arrays of names: from the root, and those that the samples cannot tell from it
 *   from, to                       the window of the evidence, which `time` splits
 *   command                        the `profdb diff` that shows it
 *   known                          whether `known_json` has it
 *   growth_per_hour                of a leak, in `unit`
 *   commit_count, commits, changed_lines   with the selection's `repo`: see docs/git.md
 *   queries                        a JSON object: the parameters of that `diff`, and of the `heatmap` of its lines */
PROFDB_API int profdb_regress(profdb *db, const profdb_selection *selection, const profdb_regress_options *options,
                              profdb_result **result, profdb_error *error);

#ifdef __cplusplus
}
#endif
#endif
