/* profdb: a profile warehouse on SQLite. Start with profdb/core.h, which states the conventions. */
#ifndef PROFDB_H
#define PROFDB_H

#include "profdb/core.h"
#include "profdb/export.h"
#include "profdb/ingest.h"
#include "profdb/live.h"
#include "profdb/names.h"
#include "profdb/output.h"
#include "profdb/pages.h"
#include "profdb/query.h"
#include "profdb/regress.h"
#include "profdb/render.h"
#include "profdb/reports.h"
#include "profdb/request.h"
#include "profdb/result.h"
#include "profdb/ship.h"
#include "profdb/sql.h"
#include "profdb/upkeep.h"

#endif
