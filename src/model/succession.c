/* Comparing the lists of profiles in which things were seen. */
#include "model/succession.h"

enum {
    /* Rarely sampled code comes and goes by chance, so a history must be in one of every so many profiles, */
    MAX_SPARSENESS = 4,
    /* and in this many, unless it is in half of all that its service has. */
    MIN_REGULAR_PROFILES = 10,
};

/* The position of the first profile that is not below `profile`. */
static size_t position_of(pdb_indexes list, uint32_t profile) {
    size_t low = 0, high = list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (list.items[middle] < profile)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static pdb_indexes within_service(const pdb_evidence *evidence, pdb_indexes list, uint32_t profile) {
    size_t start = position_of(list, evidence->moments[profile].service_start);
    size_t end = position_of(list, evidence->moments[profile].service_end);
    return start < end ? (pdb_indexes){.items = list.items + start, .count = end - start} : (pdb_indexes){0};
}

bool pdb_share_a_profile(pdb_indexes a, pdb_indexes b) {
    pdb_indexes shorter = a.count < b.count ? a : b, longer = a.count < b.count ? b : a;
    PDB_EACH (profile, shorter) {
        size_t at = position_of(longer, *profile);
        if (at < longer.count && longer.items[at] == *profile)
            return true;
    }
    return false;
}

pdb_indexes pdb_profiles_of_either(pdb_pool *pool, pdb_indexes a, pdb_indexes b) {
    pdb_indexes both = {0};
    for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
        uint32_t next = j == b.count || (i < a.count && a.items[i] < b.items[j]) ? a.items[i] : b.items[j];
        i += i < a.count && a.items[i] == next;
        j += j < b.count && b.items[j] == next;
        PDB_PUSH(pool, both, next);
    }
    return both;
}

bool pdb_next_first_profile(const pdb_evidence *evidence, pdb_indexes profiles, size_t *at, uint32_t *first) {
    if (*at >= profiles.count)
        return false;
    *first = profiles.items[*at];
    *at = position_of(profiles, evidence->moments[*first].service_end);
    return true;
}

bool pdb_is_replaced_by(const pdb_evidence *evidence, pdb_indexes earlier, pdb_indexes later, uint32_t first) {
    pdb_indexes a = within_service(evidence, earlier, first);
    size_t before = position_of(a, first);
    if (!a.count || !before || first - a.items[before - 1] > PDB_MAX_SUCCESSION_GAP ||
        pdb_share_a_profile(earlier, later))
        return false;
    /* A rolling deploy or a rollback switches between the two for a while. Two programs side by side always do.
     * Blue and green folders do too, but only as a new release starts. */
    pdb_indexes b = within_service(evidence, later, first);
    size_t switches = 0, ties = 0, fewer = a.count < b.count ? a.count : b.count;
    uint32_t previous = a.items[before - 1];
    bool in_b = false;
    for (size_t i = before, j = 0; i < a.count || j < b.count;) {
        bool takes_b = i == a.count || (j < b.count && b.items[j] < a.items[i]);
        uint32_t profile = takes_b ? b.items[j++] : a.items[i++];
        switches += takes_b != in_b && (!switches || !evidence->moments[profile].starts_release);
        ties += takes_b != in_b && evidence->moments[profile].moment == evidence->moments[previous].moment;
        in_b = takes_b;
        previous = profile;
    }
    return 2 * (switches - 1) < fewer && 2 * ties < fewer;
}

bool pdb_is_regular(const pdb_evidence *evidence, pdb_indexes profiles, uint32_t first, bool few_will_do) {
    pdb_indexes own = within_service(evidence, profiles, first);
    size_t all = evidence->moments[first].service_end - evidence->moments[first].service_start;
    return own.count && own.count * MAX_SPARSENESS > own.items[own.count - 1] - own.items[0] &&
           (few_will_do || own.count >= MIN_REGULAR_PROFILES || 2 * own.count >= all);
}
