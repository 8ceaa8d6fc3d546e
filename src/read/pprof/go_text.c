#include "read/pprof/go_text.h"

#include "model/names.h"

bool pdb_go_position(pdb_recording *recording, pdb_slice text, pdb_frame *frame) {
    if (!pdb_cut_line_number(&text, &frame->line))
        return false;
    frame->file = pdb_recording_string(recording, text);
    return true;
}

/* Appends what the escape after a backslash stands for, and returns its length. */
static size_t put_escape(pdb_buffer *out, pdb_slice escape) {
    static const char letters[] = "abfnrtv", characters[] = "\a\b\f\n\r\t\v";
    char kind = escape.data[0];
    size_t digits = kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 0;
    uint64_t code;
    if (digits && digits < escape.size && pdb_parse_hex((pdb_slice){escape.data + 1, digits}, &code) &&
        code <= 0x10FFFF) {
        if (kind == 'x')
            pdb_putc(out, (char)code);
        else
            pdb_put_rune(out, (uint32_t)code);
        return 1 + digits;
    }
    const char *letter = strchr(letters, kind);
    pdb_putc(out, letter ? characters[letter - letters] : kind);
    return 1;
}

static bool cut_quoted(pdb_recording *recording, pdb_buffer *plain, pdb_slice *text, pdb_string_index *string) {
    const char *at = memchr(text->data, '"', text->size), *end = text->data + text->size;
    if (!at)
        return false;
    pdb_buffer_set_size(plain, 0);
    for (at++; at < end && *at != '"'; at++) {
        if (*at == '\\' && at + 1 < end)
            at += put_escape(plain, pdb_slice_between(at + 1, end));
        else
            pdb_putc(plain, *at);
    }
    *text = pdb_slice_between(at + (at < end), end);
    *string = pdb_recording_string(recording, pdb_buffer_slice(plain));
    return at < end;
}

void pdb_go_parse_labels(pdb_reading *reading, pdb_slice text, pdb_go_labels *labels) {
    pdb_pool *pool = pdb_pool_new(reading->scratch);
    pdb_buffer plain = pdb_buffer_new(pool);
    pdb_label label = {0};
    while (cut_quoted(reading->recording, &plain, &text, &label.key) &&
           cut_quoted(reading->recording, &plain, &text, &label.text))
        if (label.key && label.text)
            PDB_PUSH(reading->scratch, *labels, label);
    pdb_pool_free(pool);
}
