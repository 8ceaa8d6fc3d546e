/* Flame graphs as pages, pictures and data, and the report. docs/pages.md describes them. */
#ifndef PROFDB_PAGES_H
#define PROFDB_PAGES_H

#include "output.h"
#include "regress.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum profdb_flame_format {
    PROFDB_FLAME_HTML, /* one page that needs no other file */
    PROFDB_FLAME_SVG,  /* a static picture */
    PROFDB_FLAME_DATA, /* the page's data alone, as JSON, with all its views */
    PROFDB_FLAME_VIEW, /* the same with only the view that `invert`, `function` and `path` name: for a viewer's fetch */
    PROFDB_FLAME_FUNCTION, /* the same with a few small views: `function`'s callers and callees, and the whole */
} profdb_flame_format;

typedef enum profdb_flame_layout { PROFDB_ROOT_AT_TOP, PROFDB_ROOT_AT_BOTTOM } profdb_flame_layout;

typedef struct profdb_flame_options {
    size_t size;
    const char *title;    /* default: the services */
    const char *color;    /* "package", "category", "diff" or "label:KEY"; the default suits the data */
    const char *by;       /* as for profdb_tree */
    const char *height;   /* a second metric, for the height of the leaves */
    const char *function; /* a page opens with its callers and callees; a picture or a single view is rooted at it */
    bool invert;
    profdb_flame_layout layout;
    double min_fraction; /* prune below this part of the root; 0 keeps as much as a small page holds */
    /* For a picture or a single view: root it at the end of these names, which lead down from its usual root. At line
     * granularity each is "NAME FILE:LINE". */
    const char *const *path;
    profdb_base base;                       /* makes the graph differential */
    bool absolute;                          /* as for profdb_diff */
    bool shares;                            /* likewise */
    bool routes;                            /* give a single view what a search needs for an exact share */
    const profdb_selection *base_selection; /* in place of `base`: see profdb_base */
} profdb_flame_options;

/* `about` may be NULL. It gets a result with the fields and warnings that every report has, and no rows. */
PROFDB_API int profdb_flame_write(profdb *db, const profdb_selection *selection, const profdb_flame_options *options,
                                  profdb_flame_format format, const profdb_output *output, profdb_result **about,
                                  profdb_error *error);

typedef struct profdb_nightly_options {
    size_t size;
    const char *title;
    const char *base_from, *base_to; /* what to compare with; default: the 7 days before the window */
    int64_t history_ns;              /* how far back from the window's end to look for regressions; default 90 days */
    const char *source;              /* as for profdb_heatmap */
    double min_change, min_share;    /* these five as for profdb_regress */
    const char *version_label;
    const char *known_json;
    const char *order_by;
} profdb_nightly_options;

/* Writes the report into `folder`, which must be absent, empty or an earlier report, and replaces it in one step.
 * The window ends now and lasts 24 hours, unless the selection says otherwise.
 * `summary` may be NULL. It gets what summary.json holds: the result of profdb_regress, with more fields. */
PROFDB_API int profdb_nightly_write(profdb *db, const profdb_selection *selection,
                                    const profdb_nightly_options *options, const char *folder, profdb_result **summary,
                                    profdb_error *error);

typedef struct profdb_web_file {
    const char *content_type;
    const char *data; /* static, and followed by a NUL */
    size_t length;
} profdb_web_file;

/* One of the viewer's ES modules or style sheets, such as "viewer.js". `data` is NULL if there is none of that name. */
PROFDB_API profdb_web_file profdb_web_file_named(const char *name);

#ifdef __cplusplus
}
#endif
#endif
