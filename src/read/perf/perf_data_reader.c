/* perf.data, through the installed perf: `perf script` unwinds the stacks and names the frames, and the reader of its
 * text does the rest. */
#include "base/clock.h"
#include "base/process.h"
#include "read/perf/mappings.h"
#include "read/reader.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

extern const pdb_reader pdb_reader_perf;

/* The start of the file, as perf.data-file-format.txt in perf's documentation has it. A pipe's ends after `size`. */
typedef struct file_header {
    uint64_t magic, size, attribute_size;
    struct {
        uint64_t offset, size;
    } attributes, data, event_types;
    uint64_t features;
} file_header;

enum { HAS_BUILD_IDS = 1 << 2, IS_FOLDER = 1 << 24, MAX_LISTING = 64 << 20 };

static pdb_certainty detect(const pdb_head *head) {
    return pdb_slice_starts(head->bytes, "PERFILE2") ? PDB_CERTAIN : PDB_NO;
}

static file_header header_of(pdb_input *input) {
    file_header header = {0};
    pdb_slice bytes = pdb_input_peek(input, sizeof header);
    if (!pdb_slice_starts(bytes, "PERFILE2"))
        pdb_fail(PROFDB_BAD_INPUT, "this is not the header of a perf.data file");
    memcpy(&header, bytes.data, bytes.size < sizeof header ? bytes.size : sizeof header);
    if (header.size < sizeof header)
        return (file_header){0};
    if (!header.data.size)
        pdb_fail(PROFDB_BAD_INPUT, "it is unfinished: `perf record` is still running, or was killed");
    return header;
}

/* Reads the input to its end, and returns a path at which perf finds it. */
static const char *path_for_perf(pdb_reading *reading, const file_header *header) {
    pdb_input *input = reading->input;
    const char *path = input->below ? NULL : input->local->path;
    int copy = -1;
    if (!path) {
        char *name = pdb_format(reading->scratch, "%s/profdb-XXXXXX", getenv("TMPDIR") ?: P_tmpdir);
        if ((copy = pdb_defer_close(reading->scratch, mkostemp(name, O_CLOEXEC))) < 0 || unlink(name) != 0)
            pdb_fail_errno("cannot make a temporary file for perf, %s", name);
    }
    for (pdb_slice bytes; (bytes = pdb_input_peek(input, 1)).size;) {
        ssize_t size = path ? (ssize_t)bytes.size : TEMP_FAILURE_RETRY(write(copy, bytes.data, bytes.size));
        if (size < 0)
            pdb_fail_errno("cannot write a temporary file for perf");
        pdb_input_skip(input, (size_t)size);
    }
    if (header->data.offset + header->data.size > (uint64_t)input->produced)
        pdb_fail(PROFDB_BAD_INPUT, "it is cut short: its samples end at byte %llu, but it has only %lld",
                 (unsigned long long)header->data.offset + header->data.size, (long long)input->produced);
    if (!(header->features & IS_FOLDER))
        return path ? path : pdb_format(reading->scratch, "/proc/%d/fd/%d", (int)getpid(), copy);
    if (!path || !pdb_same(pdb_base_name(path), "data"))
        pdb_fail(PROFDB_BAD_INPUT,
                 "it is a part of the folder that `perf record --threads` writes; ingest that folder");
    return pdb_format(reading->scratch, "%.*s.", (int)(pdb_base_name(path) - path), path);
}

static pdb_program perf(const char *const *arguments) {
    static const char *const environment[] = {"DEBUGINFOD_URLS=", "LC_ALL=C", NULL};
    return (pdb_program){.arguments = arguments,
                         .environment = environment,
                         .own_group = true, /* Ctrl-C lets the file in hand finish */
                         .if_missing = "perf.data is read through it, so install it (in Debian, linux-perf)"};
}

static void check_end(pdb_process_end end) {
    /* perf says only this of a pipe's recording that is cut short. */
    if (end.status || strstr(end.errors, "unexpected end of event stream"))
        pdb_fail(PROFDB_BAD_INPUT, "perf cannot read it: %s", *end.errors ? end.errors : "it stopped with no message");
}

static void read_perf_data(pdb_reading *reading) {
    pdb_pool *pool = reading->scratch;
    pdb_input *file = reading->input;
    if (!file->local)
        pdb_fail(PROFDB_BAD_INPUT, "it is a perf.data file, which is read only from a path or standard input, since "
                                   "perf opens the binaries that it names; send the output of `perf script -i FILE`");
    file_header header = header_of(file);
    const char *input = pdb_format(pool, "--input=%s", path_for_perf(reading, &header));
    pdb_buffer build_ids = pdb_buffer_new(pool);
    pdb_program listing = perf((const char *[]){"perf", "buildid-list", input, NULL});
    if (header.features & HAS_BUILD_IDS)
        check_end(pdb_process_run(pool, &listing, &build_ids, MAX_LISTING));
    /* perf finds inlined calls slowly, and only in some recordings. They come from --symbols instead. */
    pdb_program script =
        perf((const char *[]){"perf", "script", input, "--header", "--fields=+pid", "--no-inline", "--max-stack=8192",
                              "--show-mmap-events", "--show-task-events", "--show-lost-events", NULL});
    pdb_process *process = pdb_process_start(pool, &script);
    reading->input = pdb_perf_with_build_ids(
        pdb_input_from_descriptor(pool, pdb_process_output(process), -1), pdb_buffer_slice(&build_ids),
        file->local->path ? file->local->modified_ns : pdb_now_ns(), reading->recording);
    pdb_reader_perf.open(reading);
    pdb_reader_perf.feed(reading);
    reading->input = file;
    check_end(pdb_process_wait(process));
    if (!reading->recording->profiles.count)
        pdb_fail(PROFDB_BAD_INPUT, "it holds no samples");
    reading->recording->symbol_advice = PDB_SYMBOLS_ADVICE;
}

const pdb_reader pdb_reader_perf_data = {
    .name = "perf-data",
    .summary = "Linux perf.data, through the installed perf",
    .streams = true,
    .detect = detect,
    .read = read_perf_data,
};
