#include "render/changes.h"

void pdb_draw_verdict(pdb_printer *printer, const profdb_result *result) {
    const char *verdict = pdb_field_cell(result, "verdict").text;
    const char *reason = pdb_field_cell(result, "reason").text;
    bool unknown = pdb_same(verdict, "unknown");
    bool markdown = printer->options.format == PROFDB_AS_MARKDOWN;
    pdb_puts(&printer->sink.text, markdown ? "**" : "");
    pdb_draw_text(printer,
                  unknown                   ? PDB_YELLOW
                  : pdb_same(verdict, "ok") ? PDB_GREEN
                                            : PDB_RED,
                  pdb_format(printer->pool, "%s%s", unknown ? "cannot tell: " : "", reason));
    pdb_puts(&printer->sink.text, markdown ? "**\n" : "\n");
}
