/* Binary files that people may take for profiles: says what each is and what to do instead. */
#include "read/reader.h"
#include "read/wire.h"

#define BYTES(literal) \
    { literal, sizeof(literal) - 1 }
#define UNPACK "archive; unpack it, and ingest the folder"

static const struct {
    size_t offset;
    pdb_slice magic;
    const char *advice;
} signatures[] = {
    {0, BYTES("2ELIFREP"), "a big-endian perf.data file; run: perf script -i FILE | profdb ingest -"},
    {0, BYTES("JAVA PROFILE 1.0"),
     "a JVM heap dump, which holds objects and not the stacks that made them; record allocations with JFR "
     "(-XX:StartFlightRecording:settings=profile) or async-profiler (-e alloc)"},
    {0, BYTES("go1.7 heap dump\n"), "a Go heap dump, not a profile; fetch /debug/pprof/heap instead"},
    {0, BYTES("PK\3\4"), "a zip " UNPACK},
    {0, BYTES("7z\xBC\xAF\x27\x1C"), "a 7-Zip " UNPACK},
    {257, BYTES("ustar\0"), "a tar " UNPACK},
    {257, BYTES("ustar  \0"), "a tar " UNPACK},
    {0,
     BYTES("\xFD"
           "7zXZ\0"),
     "compressed with xz; run: xz -dc FILE | profdb ingest -"},
    {4, BYTES("1AY&SY"), "compressed with bzip2; run: bzip2 -dc FILE | profdb ingest -"},
    {0, BYTES("\x02\x21\x4C\x18"), "in LZ4's legacy format; run: lz4 -dc FILE | profdb ingest -"},
    {0, BYTES("SQLite format 3\0"),
     "an SQLite database; if it is a warehouse, query it with `--db FILE`, or add its "
     "profiles to this one with `profdb merge FILE`"},
    {0, BYTES("\xDC\xDFJSLB"), "a Firefox profile in the binary JSLB container; save it as JSON instead"},
    {0, BYTES("Nettrace\x14\0"), "a .NET trace; convert it with `dotnet-trace convert --format Speedscope FILE`"},
    {0, BYTES("memray\0"), "a Memray capture, which only Memray can read"},
    {0, BYTES("gmon\1\0\0\0"),
     "gprof's gmon.out, which has no stacks and no times of calls, so it cannot be converted; run the program again "
     "with `profdb record -- COMMAND`"},
    {0, BYTES("\4\x08{"), "a Ruby dump; if it is stackprof's, run: stackprof --json FILE | profdb ingest -"},
    {0, BYTES("bplist00"),
     "an Apple property list; if it is part of an Instruments trace, run `xctrace export` on the trace's time-profile "
     "table, then: inferno-collapse-xctrace EXPORTED.xml | profdb ingest -"},
};

static bool first_field(pdb_wire message, uint64_t number, pdb_wire *body) {
    pdb_wire_field field;
    pdb_wire_status status = pdb_wire_next(&message, &field);
    if (status == PDB_WIRE_END || status == PDB_WIRE_INVALID || field.number != number || field.type != PDB_WIRE_BYTES)
        return false;
    *body = field.body;
    return true;
}

/* Every OTLP signal starts with a resource's first attribute. */
static const char *otlp_advice(pdb_slice head) {
    pdb_wire all = pdb_wire_of(head), group, resource, attribute, key, value, scope, item, id;
    if (!first_field(all, 1, &group) || !first_field(group, 1, &resource) || !first_field(resource, 1, &attribute) ||
        !first_field(attribute, 1, &key) || !first_field((pdb_wire){key.end, attribute.end}, 2, &value))
        return NULL;
    bool spans = pdb_wire_find(&group, 2, &scope) && pdb_wire_find(&scope, 2, &item) && first_field(item, 1, &id) &&
                 pdb_wire_slice(id).size == 16;
    return spans ? "OTLP traces in protobuf; have the collector's file exporter write JSON"
                 : "OTLP in protobuf, but seems to hold no profiles; if it does, say so with --input-format "
                   "otlp-profiles";
}

/* A run of packets in field 1, some of which have the id of their sequence or user as a number. */
static bool is_perfetto(pdb_slice head) {
    enum { PACKETS = 3, TRUSTED_UID = 3, SEQUENCE_ID = 10 };
    pdb_wire all = pdb_wire_of(head);
    pdb_wire_field packet, field;
    bool has_id = false;
    for (int count = 0; count < PACKETS && (count < 2 || all.at < all.end); count++) {
        if (pdb_wire_next(&all, &packet) != PDB_WIRE_FIELD)
            return has_id && count > 1;
        if (packet.number != 1 || packet.type != PDB_WIRE_BYTES)
            return false;
        pdb_wire_status status;
        while ((status = pdb_wire_next(&packet.body, &field)) == PDB_WIRE_FIELD)
            has_id |= field.type == PDB_WIRE_VARINT && (field.number == TRUSTED_UID || field.number == SEQUENCE_ID);
        if (status != PDB_WIRE_END)
            return false;
    }
    return has_id;
}

static bool is_workbook(pdb_slice head) {
    return pdb_slice_starts(head, "PK\3\4") &&
           (pdb_slice_find(head, "xl/worksheets/") || pdb_slice_find(head, "xl/workbook.xml") ||
            pdb_slice_find(head, "opendocument.spreadsheet"));
}

static const char *advice_by_signature(pdb_slice head) {
    enum { ELF_TYPE = 16, ELF_CORE = 4 };
    if (is_workbook(head))
        return "a spreadsheet's workbook; save the sheet as CSV, and ingest that with --frames";
    for (size_t index = 0; index < PDB_COUNT(signatures); index++) {
        pdb_slice magic = signatures[index].magic;
        size_t offset = signatures[index].offset;
        if (head.size >= offset + magic.size && memcmp(head.data + offset, magic.data, magic.size) == 0)
            return signatures[index].advice;
    }
    if (pdb_slice_starts(head, "MOJ") && head.size > 3 && (unsigned char)head.data[3] < '\t')
        return "Austin's binary output; convert it with `mojo2austin FILE OUT`";
    if (is_perfetto(head))
        return "a Perfetto trace in protobuf; convert its slices with `traceconv json FILE OUT`, or its sampled stacks "
               "to pprof with `traceconv profile FILE` (add --perf for CPU samples)";
    if (pdb_slice_starts(head, "go 1.") && head.size >= 16 && memmem(head.data, 16, " trace\0", 7))
        return "a Go execution trace; get a profile from it with `go tool trace -pprof=TYPE FILE`, where TYPE is net, "
               "sync, syscall or sched";
    if (pdb_slice_starts(head, "\177ELF") && head.size > ELF_TYPE + 1)
        return head.data[ELF_TYPE] + head.data[ELF_TYPE + 1] == ELF_CORE
                   ? "a core dump, not a profile; open it with a debugger"
                   : "a program (ELF), not a profile; to symbolise one with it, run: profdb ingest --symbols FILE "
                     "PROFILE";
    return NULL;
}

static pdb_certainty detect(const pdb_head *head) {
    return advice_by_signature(head->bytes) ? PDB_CERTAIN : otlp_advice(head->bytes) ? PDB_LIKELY : PDB_NO;
}

static void explain(pdb_reading *reading) {
    pdb_slice head = pdb_input_peek(reading->input, PDB_HEAD_SIZE);
    const char *advice = advice_by_signature(head);
    pdb_fail(PROFDB_BAD_INPUT, "it is %s", PDB_REWORD(advice ? advice : otlp_advice(head)));
}

const pdb_reader pdb_reader_unreadable_binary = {.detect = detect, .read = explain};
