/* Every constant of the method, with its reason. docs/regressions.md gives the method, and scripts/bench/ci-runs and
 * scripts/bench/fleet measure what a change here does. Sizes of changes are natural logarithms of ratios. */
#ifndef PDB_REGRESS_THRESHOLDS_H
#define PDB_REGRESS_THRESHOLDS_H

/* The test */

/* The adjusted p-value up to which a change is a finding. */
#define PDB_ALPHA 0.05
/* What the typical function's variance is worth beside a function's own, in degrees of freedom. */
#define PDB_PRIOR_DEGREES 8.0
/* How much a cost is taken to vary between runs where the runs are too few to show it. Busy CI machines reach this. */
#define PDB_ASSUMED_NOISE 0.2
/* The fraction of the variance between runs that is drift, and so does not average out however many runs there are. */
#define PDB_DRIFT 0.25
/* A whole service has no peers to estimate a prior from, so it gets a weak one: the noise of a quiet machine. */
#define PDB_WHOLE_NOISE 0.05
#define PDB_WHOLE_PRIOR_DEGREES 2.0
/* A machine's speed shifts for good by as much as it varies, and far more often than the shares do. */
#define PDB_WHOLE_DRIFT 1.0
#define PDB_WHOLE_BUDGET 0.1
/* No function gets more of PDB_ALPHA than this, since a share and the rest of the service are the same test. */
#define PDB_MAX_BUDGET 0.5
/* Below this t, which alone has a p-value of 5%, a change is not even a suspect. */
#define PDB_MIN_T 1.645
/* Short series overstate their autocorrelation now and then, and the correction for it has a pole at 1. */
#define PDB_MAX_AUTOCORRELATION 0.8
/* The 95% of an interval. */
#define PDB_INTERVAL_ALPHA 0.05

/* What a shift in the machine's state can do. These shrink once there are more than PDB_FEW_PROFILES. */

/* The null hypothesis is a change of at most this, not of zero. */
#define PDB_TOLERANCE 0.075
/* The same for the collector, the scheduler and the kernel, which follow the free cores and the page cache. */
#define PDB_SYSTEM_TOLERANCE 0.2
/* A search of a history finds every such shift, but a comparison only one that falls between its sides. */
#define PDB_COMPARISON_TOLERANCE_FRACTION 0.5
/* The smallest change, as a share of the service. */
#define PDB_SHARE_FLOOR 0.005
/* The smallest mean share, over both sides, of a function in those or in the runtime. Go's write barrier goes from 0.3%
 * to 3% when a core comes free. */
#define PDB_RUNTIME_FLOOR 0.025
/* Counted as 1 / (1 / before + 1 / after), so this is twenty a side. */
#define PDB_FEW_PROFILES 10.0

/* Runs that were made in pairs, and are looked at after each pair */

/* The part of PDB_ALPHA that is spent on the look when time is up. All earlier looks together get the rest. */
#define PDB_LAST_LOOK_FRACTION 0.5
/* The mixture sequential test has the most power for changes whose square is about this many variances of one pair. */
#define PDB_MIXTURE 4.0
/* "Ok" must rule out this rise in a function with PDB_LARGE_SHARE, and the second in the largest and in the whole. */
#define PDB_PAIRED_MARGIN 0.25
#define PDB_PAIRED_WHOLE_MARGIN 0.15

/* Exact counts, such as Callgrind's instructions, which the machine's state does not touch */

/* What the lengths of paths and the alignment of buffers can do to a count. */
#define PDB_EXACT_NOISE 0.001
/* A function whose variance is this many times the typical one's has noise of its own, as from a random hash seed. */
#define PDB_OWN_NOISE 4.0
/* The smallest change, as a part of the function and of the service. */
#define PDB_EXACT_MIN_CHANGE 0.01
#define PDB_EXACT_SHARE_FLOOR 0.001

/* What is reported */

#define PDB_DEFAULT_MIN_CHANGE 0.05
/* Traffic alone moves a whole service's rate by a few percent. */
#define PDB_DEFAULT_MIN_RATE_CHANGE 0.15
#define PDB_DEFAULT_MIN_SHARE 0.0002
/* A rise that is not proven is a suspect from this ratio and share of the service, up to this adjusted p-value. */
#define PDB_SUSPECT_RATIO 1.25
#define PDB_SUSPECT_SHARE 0.0075
#define PDB_SUSPECT_ALPHA 3.0
/* One that more runs would not prove is taken for drift beyond this adjusted p-value, or after so many bins. */
#define PDB_UNPROVABLE_ALPHA 0.5
#define PDB_MAX_SUSPECT_BINS 14
/* Nobody would make more runs than this to settle a suspect. */
#define PDB_MAX_MORE_RUNS 50
/* The shares of the two functions for which an answer says what it could have missed. */
#define PDB_LARGE_SHARE 0.1
#define PDB_SMALL_SHARE 0.01
/* A false "ok" may be no likelier than a false finding, so this is the normal quantile of PDB_ALPHA. */
#define PDB_POWER_QUANTILE 1.645
/* Anybody wants to know when the large function costs half as much again, so "ok" must rule that out. */
#define PDB_MAX_MISSED 0.5
/* "Ok" would mean nothing with fewer samples in all, or fewer bins in a history. */
#define PDB_MIN_SAMPLES 200
#define PDB_MIN_BINS 5
/* Fewer samples of a function cannot be significant however they fall. */
#define PDB_MIN_FUNCTION_SAMPLES 12

/* The shape of a history. Distances are in standard deviations of a bin. */

/* A bin this far from the median of its neighbours is a spike. */
#define PDB_SPIKE 4.0
/* A step this clear cuts the series, so that it does not pass for noise in the test of another step. */
#define PDB_BREAK 6.0
/* Enough for any function's history; more steps are found once these have been taken out. */
#define PDB_MAX_BREAKS 8
/* Steps in one direction with at most so many bins between them are one slow step. */
#define PDB_MAX_TRANSITION_BINS 2
/* Growth is tried where the best step is this clear. */
#define PDB_GROWTH_HINT 4.0
/* Growth must fit better than steps by this much chi-squared, and each step beyond the first costs as much. */
#define PDB_SHAPE_PENALTY 10.0
/* Growth goes on if each of its last two quarters has this fraction of it. A cache that fills has less. */
#define PDB_STILL_GROWING 0.1
/* A start that fits worse than the best by more chi-squared is not looked into. */
#define PDB_PLAUSIBLE_START 12.0
/* A rate needs so many days to tell its daily cycle from a change. */
#define PDB_MIN_CYCLE_DAYS 3
/* A change is load if the number of instances explains this fraction of it. */
#define PDB_EXPLAINED_BY_INSTANCES 0.7

/* Blame */

/* A function has several narrower candidates, of which one fits better by luck, so they pay this much chi-squared. */
#define PDB_NARROW_PENALTY 6.0
/* Another step with this adjusted p-value is surely there, and so ends the bins from which blame is assigned. */
#define PDB_CLEAR_ALPHA 1e-6
/* A rival for the blame has this fraction of the change in common with the blamed, and leaves as much of the rest. */
#define PDB_RIVAL_FRACTION 0.25
/* Two candidates are alike if they have this fraction of their samples in common. */
#define PDB_ALIKE 0.9
/* Alike candidates whose chi-squared differs by less than this are tied. */
#define PDB_TIE 1.0
/* A rise in one half of a service looks like a fall in the other. Each sign against a reading weighs it by this. */
#define PDB_UNLIKELY 0.5
/* And where nothing tells them apart, the rise is the one that must not be missed. */
#define PDB_RISE_FIRST 1.1
/* Code whose cost changes by this factor is new, or gone. */
#define PDB_NEW_CODE_RATIO 20.0
/* The cost only moved if neighbours lost this fraction of it. */
#define PDB_MOVED_FRACTION 0.75
/* A caller's other calls are neighbours if it carries this fraction of the change. */
#define PDB_MAIN_CALLER 0.1
/* The chi-squared from which a neighbour's change is believed. Beside new code, a move is likelier. */
#define PDB_NEIGHBOUR_EVIDENCE 9.0
#define PDB_NEW_CODE_NEIGHBOUR_EVIDENCE 4.0
/* Between two old functions, a neighbour must also change by this factor, or any drift would excuse a regression. */
#define PDB_NEIGHBOUR_RATIO 1.4
/* That does not hold for a change by this factor, as when a compiler stops inlining most calls of a function. */
#define PDB_INLINING_RATIO 4.0
/* From this share of the service, renamed functions that cannot be paired could hide a regression. */
#define PDB_MAX_UNPAIRED_SHARE 0.2

/* Memory in use */

/* A process's life needs so many snapshots to show a trend. */
#define PDB_MIN_SNAPSHOTS 5
/* Without a counter that shows restarts, a process has restarted if its memory falls below this fraction. */
#define PDB_RESTART_FALL 0.5
/* A life shares in a leak if it gains at least this fraction of what the clearest does in an hour. */
#define PDB_SAME_LEAK 0.25
/* The smallest leak or rise: eight of the objects that Go and tcmalloc sample by default, or eight of a count. */
#define PDB_MIN_LEAK_BYTES (4.0 * 1024 * 1024)
#define PDB_MIN_LEAK_COUNT 8.0
/* A rise needs so many Poisson sigmas in one snapshot: more snapshots repeat the same sampled objects. */
#define PDB_LEAK_SIGMAS 3.0

/* Silence */

/* A metric is silent after a day and so many of its longer gaps. */
#define PDB_SILENT_GAPS 3
/* It is retired after so many times that: two weeks, for most. */
#define PDB_RETIRED_AFTER 14

#endif
