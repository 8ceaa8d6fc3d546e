/* Making a report's charts and pages on several threads. Each thread has a copy of the report with its own pool,
 * connection and open file. */
#include "base/thread.h"
#include "pages/nightly.h"
#include <stdatomic.h>

/* Each holds a page's trees in memory. */
enum { MAX_MEMBERS = 4 };

typedef struct member {
    pdb_crew *crew;
    pdb_pool *pool;
    profdb *db;
    pdb_nightly report;
} member;

struct pdb_crew {
    pdb_nightly *report;
    member members[MAX_MEMBERS];
    size_t size;
    pdb_workers workers;

    pdb_nightly_task *task;
    size_t task_count;
    atomic_size_t next_task;
    profdb_error *outcomes;
};

pdb_crew *pdb_crew_new(pdb_nightly *report) {
    pdb_crew *crew = PDB_NEW(report->pool, pdb_crew, 1);
    crew->report = report;
    pdb_workers_init(report->pool, &crew->workers);
    for (profdb *db = report->db; db;) {
        crew->members[crew->size++] = (member){crew, pdb_pool_new(report->pool), db};
        bool has_room = crew->size < MAX_MEMBERS && crew->size < pdb_processor_count();
        db = has_room ? pdb_open_twin(report->pool, report->db) : NULL;
    }
    return crew;
}

static int try_task(member *self, size_t index) {
    PDB_TRY(trap, &self->crew->outcomes[index]);
    self->report.folder = pdb_folder_share(trap.pool, self->crew->report->folder);
    self->crew->task(trap.pool, &self->report, index);
    pdb_folder_finish_file(self->report.folder);
    return pdb_trap_leave(&trap);
}

static void *take_tasks(void *context) {
    member *self = context;
    self->report = *self->crew->report;
    self->report.pool = self->pool;
    self->report.db = self->db;
    for (size_t index; (index = atomic_fetch_add(&self->crew->next_task, 1)) < self->crew->task_count;)
        try_task(self, index);
    return NULL;
}

const profdb_error *pdb_crew_run(pdb_crew *crew, pdb_nightly_task *task, size_t count) {
    crew->task = task;
    crew->task_count = count;
    crew->outcomes = PDB_NEW(crew->report->pool, profdb_error, count);
    atomic_store(&crew->next_task, 0);
    for (size_t at = 1; at < crew->size && at < count; at++)
        pdb_workers_try_start(&crew->workers, take_tasks, &crew->members[at]);
    take_tasks(crew->members);
    pdb_workers_stop(&crew->workers);
    return crew->outcomes;
}
